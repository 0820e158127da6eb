// Lets code for a rounded-up size run on fewer rows. All rows are computed, but those past the real count
// hold anything, even NaN. They are masked wherever one row could reach another. With 768 rows, of which n
// are real:
//
//   y[i, j] = exp(x[i, j])           =>    the same
//   s[j] += y[i, j]                  =>    s[j] += select(i < n, y[i, j], 0)
//   w[j, k] += g[i, j] * y[i, k]     =>    g[i, j] = select(i < n, g[i, j], 0), so for y, and the same matmul
//   z[i, j] = x[id[i], j]            =>    safe[i] = select(i < n, select(id[i] < n, id[i], -1), 767)
//                                          z[i, j] = x[safe[i], j]
//   z[id[i], j] += y[i, j]           =>    z[safe[i], j] += y[i, j], which adds padding to padding
//
// Needs: flat code without calls or exchanges, in which no other extent equals a padded one, and no node has
// two padded axes. Each has at least one row of padding, and in inputs that is zero.

#include "framework/compile/rows/mask_padding.h"

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/integers.h"
#include "framework/ir/product.h"

namespace graft::compile {
namespace {

using namespace ir;

// What has been done to nodes since they were last written.
struct Prepared {
  std::set<NodeId> cleared;
  // For a node of indices, its checked copy for each padded extent, and under 0 that for all other axes.
  std::map<NodeId, std::map<int64_t, NodeId>> checked;
};

class MaskPadding : public ForwardTransform<MaskPadding, Prepared> {
 public:
  MaskPadding(Nodes& nodes, const RealCounts& counts) : nodes_(nodes), counts_(counts) {}

  void assignment(Assignment assignment, Prepared& prepared, Code& out) const {
    const NodeId target = assignment.target.node;
    map(assignment, [&](Subscript& subscript) { check_lookup(subscript, assignment.where, prepared, out); });

    const PaddedRows rows(assignment, nodes_, counts_);
    const bool rows_meet = rows.exist() && !rows.keep_to_padding(assignment.target);
    if (const std::optional<Product> product = matmul_over(rows, assignment)) {
      clear(product->a.node, assignment.where, prepared, out);
      clear(product->b.node, assignment.where, prepared, out);
    } else if (rows_meet || (rows.exist() && store_may_overflow(assignment))) {
      const Expr neutral = neutral_of(assignment);
      assignment.value = rows.masked(std::move(assignment.value), neutral);
    }
    prepared.cleared.erase(target);
    prepared.checked.erase(target);
    out.emplace_back(std::move(assignment));
  }

 private:
  bool store_may_overflow(const Assignment& assignment) const {
    const ElementType type = nodes_[assignment.target.node].type;
    if (assignment.accumulator != Accumulator::set) return holds_integers(type);
    return type == ElementType::i32 && gives_i64(assignment.value, nodes_);
  }

  Expr neutral_of(const Assignment& assignment) const {
    const ElementType type = nodes_[assignment.target.node].type;
    if (holds_integers(type) && gives_integer(assignment.value, nodes_))
      return integer_constant(integer_neutral(assignment.accumulator, type));
    return constant(accumulator_info(assignment.accumulator).neutral);
  }

  // A matmul that sums over the rows, as a weight's gradient does. With a mask inside, it would be none.
  std::optional<Product> matmul_over(const PaddedRows& rows, const Assignment& assignment) const {
    constexpr size_t matmul_iterators = 3;
    if (assignment.space.size() < matmul_iterators || rows.run_along(assignment.target)) return std::nullopt;
    const std::optional<Product> product = as_product(assignment, nodes_);
    if (!product || !rows.run_along(product->a) || !rows.run_along(product->b)) return std::nullopt;
    return product;
  }

  void fill_padding(Assignment& assignment, int64_t number) const {
    const PaddedRows rows(assignment, nodes_, counts_);
    if (rows.exist()) assignment.value = rows.masked(std::move(assignment.value), integer_constant(number));
  }

  // Both factors are cleared, since 0 times NaN is NaN.
  void clear(NodeId node, Where where, Prepared& prepared, Code& out) const {
    if (nodes_[node].storage == Storage::input || !prepared.cleared.insert(node).second) return;
    Assignment clearing = copy(nodes_, node, node, where);
    fill_padding(clearing, 0);
    out.emplace_back(std::move(clearing));
  }

  // A row of padding must look up a valid index, and a real row that looks up padding must be an error.
  void check_lookup(Subscript& subscript, Where where, Prepared& prepared, Code& out) const {
    if (!is_plain_lookup(subscript.index)) return;
    NodeId& indices = subscript.index.lookups.front().source.node;
    const bool is_into_padded = counts_.contains(subscript.extent);
    if (!is_into_padded && !padded_axis(nodes_[indices], counts_)) return;

    const auto [entry, is_new] = prepared.checked[indices].try_emplace(is_into_padded ? subscript.extent : 0);
    if (is_new) {
      entry->second = add_temporary(nodes_, indices, ".checked", nodes_[indices].dims);
      Assignment check = copy(nodes_, entry->second, indices, where);
      if (is_into_padded) {
        const bool is_i64 = gives_i64(check.value, nodes_);
        Expr is_real = call_on_integers(Op::less, check.value, load({.node = counts_.at(subscript.extent)}));
        is_real.is_i64 = is_i64;
        check.value = call_on_integers(Op::select, is_real, check.value, constant(-1));
        check.value.is_i64 = is_i64;
      }
      fill_padding(check, is_into_padded ? subscript.extent - 1 : 0);
      out.emplace_back(std::move(check));
    }
    indices = entry->second;
  }

  Nodes& nodes_;
  const RealCounts& counts_;
};

// A run's caller sees only the real rows, so in a result they must come first.
bool can_hold_padding(const Node& node, const PaddedAxis& axis) {
  if (node.storage == Storage::output) return axis.blocks == 1;
  return node.storage == Storage::temporary || node.storage == Storage::input;
}

}  // namespace

bool mask_padding(Program& program, const RealCounts& counts) {
  for (const NodeId node : program.nodes.ids()) {
    const std::optional<PaddedAxis> axis = padded_axis(program.nodes[node], counts);
    if (axis && !can_hold_padding(program.nodes[node], *axis)) return false;
  }
  const auto resists = [&](const Assignment& each) {
    return !PaddedRows(each, program.nodes, counts).can_be_masked();
  };
  if (any_part(program.code, resists)) return false;
  MaskPadding(program.nodes, counts).run(program.code);
  return true;
}

}  // namespace graft::compile
