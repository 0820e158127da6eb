// Leaves out the rows in which a gradient is 0. Backprop through a slice or a gather fills a few rows of a
// gradient, and all that is linear in those rows is computed for them alone.
//
//   a.grad[ids[j], o] =+ y.grad[j, o]                  a.grad.rows[j, o] = y.grad[j, o]
//   w.grad[o, i] =+ a.grad[r, o] * x[r, i]     =>      w.grad[o, i] =+ a.grad.rows[j, o] * x[ids[j], i]
//   x.grad[r, i] =+ a.grad[r, o] * w[o, i]             x.grad.rows[j, i] =+ a.grad.rows[j, o] * w[o, i]
//                                                      x.grad[ids[j], i] =+ x.grad.rows[j, i]
//
// Each result is also spread over its whole node, as in the last line, which is dead code where nothing needs
// that. A row that is picked twice stays two rows until then, which linearity allows.
//
// The zeros count as exact: they no longer make NaN of an infinity or a NaN that they would have multiplied.
// So it takes only a scatter into a gradient, and one that mirrors an earlier read, as backprop does. That
// read also reports a row that is out of range, which a dead scatter would not.
//
// Needs: flat code with folded fills, before copies are read through, which mixes sparse terms with dense
// ones.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/compile/rows/known_rows.h"
#include "framework/compile/rows/linearity.h"
#include "framework/compile/rows/selection.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

bool adds_up(const Assignment& statement) {
  return statement.accumulator == Accumulator::add || statement.accumulator == Accumulator::sub;
}

class ZeroRows : public ForwardTransform<ZeroRows, KnownRows> {
 public:
  explicit ZeroRows(Nodes& nodes) : nodes_(nodes) {}

  bool found_some() const { return found_some_; }

  void assignment(Assignment statement, KnownRows& known, Code& out) {
    for_each_read(statement, [&](const Access& read) {
      const std::optional<Selecting> picked = as_selecting(read, statement.space, nodes_);
      if (picked && !known.was_read(*picked)) known.read.emplace(picked->rows.position.offset, *picked);
    });

    const NodeId target = statement.target.node;
    const bool may_be_sparse = statement.engine == Engine::vector && holds_full_floats(nodes_[target].type);
    if (may_be_sparse && (carry_rows(statement, known.sparse, out) || start_rows(statement, known, out)))
      return;

    known.sparse.erase(target);
    if (holds_integers(nodes_[target].type)) known.forget_rows_numbered_by(target);
    out.emplace_back(std::move(statement));
  }

  // A scan or an exchange may well lie between a read and its backprop.
  static void barrier(const Statement& statement, KnownRows& known, Code& /*out*/) {
    known.sparse.clear();
    for_each_write(statement, [&](NodeId node) { known.forget_rows_numbered_by(node); });
    if (contains<Call>(statement))
      std::erase_if(known.read, [](const auto& each) { return has_lookups(each.second.rows.position); });
  }

 private:
  // For a statement that adds to a few rows of a gradient, whose other rows are 0.
  bool start_rows(Assignment& statement, KnownRows& known, Code& out) {
    SparseNodes& sparse = known.sparse;
    const NodeId target = statement.target.node;
    if (!adds_up(statement) || nodes_[target].storage != Storage::temporary) return false;
    if (!nodes_[target].is_gradient) return false;
    if (!statement.reset && !sparse.contains(target)) return false;
    const std::optional<Selecting> picked = as_selecting(statement.target, statement.space, nodes_);
    if (!picked || !known.was_read(*picked)) return false;
    if (reads(statement, target) || has_padding(statement, statement.space)) return false;
    if (!statement.reset && !sparse.at(target).has(picked->rows, picked->axis)) return false;

    const Result result = result_of(statement, picked->rows, picked->axis, sparse);
    move_to_selected_rows(statement.target, *picked, result.part.values, statement.space, nodes_);
    append(std::move(statement), target, result, sparse, out);
    found_some_ = true;
    return true;
  }

  // For a statement that is linear in sparse nodes.
  bool carry_rows(const Assignment& whole, SparseNodes& sparse, Code& out) {
    const auto is_sparse = [&](const Access& read) { return sparse.contains(read.node); };
    if (sparse.empty() || !any_part(whole.value, is_sparse)) return false;
    const NodeId target = whole.target.node;
    if (reads(whole, target) || (!adds_up(whole) && !overwrites_target(whole, nodes_))) return false;
    if (!adds_up(whole) && whole.accumulator != Accumulator::set) return false;

    Assignment statement = whole;
    const std::vector<Expr*> loads = loads_in(statement.value);
    const auto first = std::ranges::find_if(loads, [&](const Expr* each) { return is_sparse(each->access); });
    if (first == loads.end()) return false;
    const SparseNode lead = sparse.at((*first)->access.node);
    if (!prepare_to_select(statement, (*first)->access, lead.axis, lead.rows, nodes_)) return false;
    std::set<NodeId> selected = read_selected_rows(statement, lead.rows, sparse);
    if (!is_linear_in(selected, statement.value)) return false;
    const auto is_selected = [&](NodeId node) { return selected.contains(node); };

    // A sum over the rows, such as a weight's gradient.
    if (!depends_on(statement.target, 0)) {
      select_rows(statement, lead.rows, is_selected);
      append_with_dense_operands(std::move(statement), nodes_, out);
      sparse.erase(target);
      return true;
    }

    const std::optional<RowAxis> axis = row_axis_of(statement.target, statement.space, nodes_);
    if (!axis) return false;
    const Result result = result_of(whole, lead.rows, *axis, sparse);
    move_to_resized(statement.target, *axis, result.part.values, nodes_);
    selected.insert(result.part.values);
    select_rows(statement, lead.rows, is_selected);
    append(std::move(statement), target, result, sparse, out);
    return true;
  }

  // Points the reads of nodes that have just these rows at their values, and gives those.
  std::set<NodeId> read_selected_rows(Assignment& statement, const Selection& rows,
                                      const SparseNodes& sparse) const {
    std::set<NodeId> selected;
    for (Expr* operand : loads_in(statement.value)) {
      Access& read = operand->access;
      const auto found = sparse.find(read.node);
      if (found == sparse.end()) continue;
      const std::optional<RowAxis> axis = row_axis_of(read, statement.space, nodes_);
      if (!axis || !found->second.has(rows, *axis)) continue;
      move_to_resized(read, *axis, found->second.values, nodes_);
      selected.insert(read.node);
    }
    return selected;
  }

  // Where a statement's rows go.
  struct Result {
    SparseNode part;
    // Whether its values are written for the first time.
    bool is_new = false;
    // Whether the target holds nothing else afterwards.
    bool is_all = false;
  };

  Result result_of(const Assignment& statement, const Selection& rows, RowAxis axis,
                   const SparseNodes& sparse) {
    const NodeId target = statement.target.node;
    const bool overwrites = overwrites_target(statement, nodes_);
    const auto before = sparse.find(target);
    if (!overwrites && before != sparse.end() && before->second.has(rows, axis))
      return {.part = before->second, .is_all = true};
    const NodeId values = add_resized(nodes_, target, axis, rows.count, ".rows");
    return {.part = {.rows = rows, .axis = axis, .values = values}, .is_new = true, .is_all = overwrites};
  }

  // Appends a statement that writes the result's values, and one that spreads them over the target.
  void append(Assignment statement, NodeId target, const Result& result, SparseNodes& sparse, Code& out) {
    const SparseNode& part = result.part;
    const Where where = statement.where;
    statement.reset = result.is_new && adds_up(statement);
    append_with_dense_operands(std::move(statement), nodes_, out);

    const int64_t outer = nodes_[target].elements() / (part.axis.extent * part.axis.stride);
    const Index before = Index::iterator(0);
    const Index row = Index::iterator(1);
    const Index after = Index::iterator(2);
    Index position = part.rows.position;
    substitute(position, {row});
    const Extents space{outer, part.rows.count, part.axis.stride};
    out.emplace_back(Assignment{
        .space = space,
        .target = access(target, {outer, part.axis.extent, part.axis.stride}, {before, position, after}),
        .accumulator = Accumulator::add,
        .reset = result.is_all,
        .value = load(whole(part.values, space)),
        .where = where});
    sparse.erase(target);
    if (result.is_all) sparse.emplace(target, part);
  }

  Nodes& nodes_;
  bool found_some_ = false;
};

}  // namespace

void skip_zero_rows(Program& program) {
  ZeroRows pass(program.nodes);
  pass.run(program.code);
  if (!pass.found_some()) return;
  remove_dead_code(program);
  fold_fills(program);
}

}  // namespace graft::compile
