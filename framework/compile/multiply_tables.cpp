#include <algorithm>
#include <map>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/product.h"

namespace graft::compile {
namespace {

using namespace ir;

// If `plain` has one iterator of its own on each axis: what those are at the element that `other` reads.
std::optional<std::vector<Index>> match(const Access& plain, const Extents& space, const Access& other) {
  if (plain.subscripts.size() != other.subscripts.size()) return std::nullopt;
  std::vector<Index> iterators(space.size());
  std::vector<bool> is_matched(space.size());
  for (size_t axis = 0; axis < plain.subscripts.size(); ++axis) {
    const Subscript& own = plain.subscripts[axis];
    size_t i = 0;
    while (i < space.size() && own.index != Index::iterator(i)) ++i;
    const Subscript& theirs = other.subscripts[axis];
    if (i == space.size() || is_matched[i] || own.extent != theirs.extent || own.stride != theirs.stride)
      return std::nullopt;
    iterators[i] = theirs.index;
    is_matched[i] = true;
  }
  return iterators;
}

// A product of three accesses: a table that is looked up, an array with a row for each lookup, and a weight.
// If the table has far fewer rows than that, it is cheaper to multiply the table's.
class TableProduct {
 public:
  TableProduct(Assignment product, Nodes& nodes) : core_(std::move(product)), nodes_(nodes) {}

  bool rewrite(Code& out) {
    std::vector<Access*> accesses{&core_.target};
    map(core_.value, [&](Expr& expr) {
      if (expr.op == Op::load) accesses.push_back(&expr.access);
    });
    const auto table = std::ranges::find_if(accesses, [](const Access* each) { return gathers(*each); });
    const auto is_looked_up = [](const Subscript& each) { return !each.index.lookups.empty(); };
    if (table == accesses.end() || std::ranges::count_if((*table)->subscripts, is_looked_up) != 1 ||
        has_padding(core_, core_.space))
      return false;
    Subscript& entry = *std::ranges::find_if((*table)->subscripts, is_looked_up);
    Access& entries = **table;
    const Index lookup = std::exchange(entry.index, Index::iterator(core_.space.size()));

    std::vector<size_t> rows;
    for (size_t i = 0; i < core_.space.size(); ++i) {
      if (depends_on(lookup, i)) rows.push_back(i);
    }
    std::erase_if(accesses, [&](const Access* each) {
      return std::ranges::none_of(rows, [&](size_t i) { return depends_on(*each, i); });
    });
    int64_t count = 1;
    for (const size_t i : rows) count *= core_.space[i];
    const bool is_table_product =
        accesses.size() == 1 && accesses.front() != &entries && count >= 4 * entry.extent;
    if (!is_table_product || !separates_its_iterators(entries, with_entries(entry.extent))) return false;
    if (&entries != &core_.target && accesses.front() != &core_.target)
      mask_unused_entries(entries, rows, lookup, entry.extent, out);
    replace_rows(*accesses.front(), rows, lookup, entry.extent, out);
    return true;
  }

 private:
  Extents with_entries(int64_t entries) const {
    Extents space = core_.space;
    space.push_back(entries);
    return space;
  }

  // An entry that nothing looks up will be multiplied by 0, which must give 0 even if it is not finite.
  void mask_unused_entries(Access& table, const std::vector<size_t>& rows, const Index& lookup,
                           int64_t entries, Code& out) {
    const NodeId uses = add_temporary(nodes_, table.node, ".uses", {entries});
    Assignment count{
        core_.space, access(uses, {entries}, {lookup}), Accumulator::add, true, constant(1), Engine::vector,
        core_.where};
    reorder_iterators(count, rows);
    const Expr is_used = load(access(uses, {entries}, {Index::iterator(core_.space.size())}));
    Assignment mask{.space = with_entries(entries),
                    .value = call(Op::nonzero_gate, is_used, load(table)),
                    .where = core_.where};
    table.node = add_temporary(nodes_, table.node, ".used", nodes_[table.node].dims);
    mask.target = table;
    for (size_t i = 0; i < mask.space.size(); ++i) mask.space[i] = depends_on(table, i) ? mask.space[i] : 1;
    out.emplace_back(std::move(count));
    out.emplace_back(std::move(mask));
  }

  void replace_rows(Access& long_array, std::vector<size_t> used, const Index& lookup, int64_t entries,
                    Code& out) {
    Assignment move{
        .space = core_.space, .accumulator = Accumulator::add, .reset = true, .where = core_.where};
    Extents dims{entries};
    std::vector<Index> indices{Index::iterator(core_.space.size())};
    for (const size_t i : used) core_.space[i] = 1;
    for (size_t i = 0; i < core_.space.size(); ++i) {
      if (core_.space[i] == 1 || !depends_on(long_array, i)) continue;
      used.push_back(i);
      dims.push_back(core_.space[i]);
      indices.push_back(Index::iterator(i));
    }
    core_.space.push_back(entries);
    const Access rows = std::exchange(
        long_array, access(add_temporary(nodes_, long_array.node, ".by_entry", dims), dims, indices));
    Access looked_up = long_array;
    looked_up.subscripts[0].index = lookup;

    const bool is_result = &long_array == &core_.target;
    move.target = is_result ? rows : looked_up;
    move.value = load(is_result ? looked_up : rows);
    if (is_result) std::swap(move.reset, core_.reset);
    reorder_iterators(move, used);
    out.emplace_back(is_result ? core_ : move);
    out.emplace_back(is_result ? move : core_);
  }

  Assignment core_;
  Nodes& nodes_;
};

class TableFinder {
 public:
  explicit TableFinder(Nodes& nodes) : nodes_(nodes) {}

  void add(Assignment assignment, Code& out) {
    const std::optional<Assignment> joined =
        as_product(assignment, nodes_) ? with_gather(assignment) : with_product(assignment);
    const bool is_rewritten = joined && TableProduct(*joined, nodes_).rewrite(out);
    const NodeId node = assignment.target.node;
    forget(node);
    const bool is_gather = assignment.value.op == Op::load && gathers(assignment.value.access) &&
                           assignment.accumulator == Accumulator::set;
    if (assignment.engine == Engine::vector && overwrites_target(assignment, nodes_) &&
        covers_target(assignment, nodes_) && !reads(assignment, node)) {
      // A scatter comes right after its product.
      std::erase_if(recent_,
                    [&](const auto& entry) { return entry.second.reset && recent_.size() > max_recent; });
      if ((is_gather || as_product(assignment, nodes_)) && recent_.size() <= 2 * max_recent)
        recent_.emplace(node, assignment);
    }
    if (!is_rewritten) out.emplace_back(std::move(assignment));
  }

  void forget(const Statement& statement) {
    iter(statement, Match{[&](const Assignment& inner) { forget(inner.target.node); },
                          [&](const Call& /*call*/) { recent_.clear(); },
                          [&](const Exchange& /*exchange*/) { recent_.clear(); }});
  }

 private:
  static constexpr size_t max_recent = 16;

  void forget(NodeId written) {
    std::erase_if(recent_,
                  [&](const auto& entry) { return entry.first == written || reads(entry.second, written); });
  }

  // A product of rows that were gathered.
  std::optional<Assignment> with_gather(Assignment product) const {
    bool found = false;
    map(product.value, [&](Expr& expr) {
      const auto gather = expr.op == Op::load && !found ? recent_.find(expr.access.node) : recent_.end();
      if (gather == recent_.end() || gather->second.reset ||
          nodes_[gather->second.value.access.node].type != ElementType::f32)
        return;
      const auto iterators = match(gather->second.target, gather->second.space, expr.access);
      if (!iterators || has_padding(expr, product.space) || reads(gather->second, product.target.node))
        return;
      expr = gather->second.value;
      substitute(expr, *iterators);
      found = true;
    });
    return found && product.engine == Engine::vector ? std::optional(std::move(product)) : std::nullopt;
  }

  // A scatter of rows that are a product.
  std::optional<Assignment> with_product(const Assignment& scatter) const {
    const bool is_scatter = scatter.accumulator == Accumulator::add && scatter.value.op == Op::load &&
                            gathers(scatter.target) && nodes_[scatter.target.node].type == ElementType::f32 &&
                            is_injective(scatter.value.access, scatter.space) &&
                            product(scatter.space) == nodes_[scatter.value.access.node].elements();
    const auto found = is_scatter ? recent_.find(scatter.value.access.node) : recent_.end();
    if (found == recent_.end() || !found->second.reset || reads(found->second, scatter.target.node))
      return std::nullopt;
    const auto iterators = match(scatter.value.access, scatter.space, found->second.target);
    if (!iterators) return std::nullopt;
    Assignment joined = found->second;
    joined.target = scatter.target;
    joined.reset = scatter.reset;
    substitute(joined.target, *iterators);
    return joined;
  }

  Nodes& nodes_;
  std::map<NodeId, Assignment> recent_;  // Gathers and products whose results and operands are unchanged.
};

}  // namespace

void multiply_tables(Program& program) {
  map(program.code, [&](Code& code) {
    TableFinder finder(program.nodes);
    Code out;
    for (Statement& statement : code) {
      if (auto* assignment = statement.as<Assignment>()) {
        finder.add(std::move(*assignment), out);
      } else {
        finder.forget(statement);
        out.push_back(std::move(statement));
      }
    }
    code = std::move(out);
  });
}

}  // namespace graft::compile
