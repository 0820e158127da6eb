// Multiplies a small table before it is looked up, and not each of the many rows that come out of it. With 65
// characters and 2,048 positions in a batch, a layer on top of an embedding does a thirtieth of the work.
//
//   x[r, i] = table[id[r], i]          =>      short[e, o] =+ table[e, i] * w[o, i]
//   y[r, o] =+ x[r, i] * w[o, i]               y[r, o] =+ short[id[r], o]
//
// Backprop gains likewise: a product and the scatter that follows it change places. This file joins each such
// pair into one statement, and table_product.cpp takes that apart the other way round. The first of the pair
// stays, for `remove_dead_code`.
//
// Needs: flat code, with copies read through.

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/compile/products/table_product.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/product.h"
#include "framework/ir/versions.h"

namespace graft::compile {
namespace {

using namespace ir;

// Each write checks all that is remembered, so these bound the time to compile. Products are forgotten first:
// a scatter comes right after its product, while gathered rows are multiplied again in backprop.
constexpr size_t remembered_before_products_go = 16;
constexpr size_t remembered_before_all_stops = 32;

// Gathers and products that made the whole of a node, and whose results and operands are unchanged.
class RecentResults {
 public:
  // Each gives null if there is none.
  const Assignment* gather_into(NodeId node) const { return find(gathers_, node); }
  const Assignment* product_into(NodeId node) const { return find(products_, node); }

  // A product is of use only if it `will_be_scattered`.
  void note(const Assignment& assignment, bool will_be_scattered, const Nodes& nodes) {
    const NodeId node = assignment.target.node;
    versions_.note_write(node);
    forget_changed();
    const bool is_gather = assignment.accumulator == Accumulator::set && assignment.value.is_load() &&
                           gathers(assignment.value.access);
    if (!is_gather && !(will_be_scattered && as_product(assignment, nodes))) return;
    if (assignment.engine != Engine::vector || reads(assignment, node)) return;
    if (!overwrites_target(assignment, nodes) || !covers_target(assignment, nodes)) return;

    while (size() > remembered_before_products_go && !products_.empty()) products_.erase(products_.begin());
    if (size() > remembered_before_all_stops) return;
    Results& results = is_gather ? gathers_ : products_;
    results.emplace(node, Result{.assignment = assignment, .versions = versions_.current(assignment)});
  }

  void note_writes(const Statement& statement) {
    versions_.note_writes(statement);
    forget_changed();
  }

 private:
  struct Result {
    Assignment assignment;
    std::vector<Version> versions;
  };
  using Results = std::map<NodeId, Result>;

  static const Assignment* find(const Results& results, NodeId node) {
    const auto found = results.find(node);
    return found == results.end() ? nullptr : &found->second.assignment;
  }

  size_t size() const { return gathers_.size() + products_.size(); }

  void forget_changed() {
    const auto has_changed = [&](const auto& entry) { return !versions_.are_current(entry.second.versions); };
    std::erase_if(gathers_, has_changed);
    std::erase_if(products_, has_changed);
  }

  Results gathers_;
  Results products_;
  Versions versions_;
};

// The values that the iterators of `plain` have at the element that `other` reaches. `plain` must have one
// iterator of its own on each axis: x[i, j] and x[2 * a, b] give i = 2 * a and j = b.
std::optional<std::vector<Index>> iterators_at(const Access& other, const Access& plain,
                                               const Extents& plain_space) {
  if (plain.subscripts.size() != other.subscripts.size()) return std::nullopt;
  std::vector<Index> iterators(plain_space.size());
  std::vector<bool> is_matched(plain_space.size());
  for (size_t axis = 0; axis < plain.subscripts.size(); ++axis) {
    const Subscript& own = plain.subscripts[axis];
    const Subscript& theirs = other.subscripts[axis];
    if (own.extent != theirs.extent || own.stride != theirs.stride) return std::nullopt;
    size_t i = 0;
    while (i < plain_space.size() && own.index != Index::iterator(i)) ++i;
    if (i == plain_space.size() || is_matched[i]) return std::nullopt;
    iterators[i] = theirs.index;
    is_matched[i] = true;
  }
  return iterators;
}

// The product, with the first factor that was gathered now read from its table.
std::optional<Assignment> joined_with_gather(const Assignment& original, const RecentResults& recent,
                                             const Nodes& nodes) {
  const auto was_gathered = [&](const NodeId& node) { return recent.gather_into(node) != nullptr; };
  if (original.engine != Engine::vector || !any_part(original.value, was_gathered)) return std::nullopt;
  Assignment product = original;
  for (Expr* factor : loads_in(product.value)) {
    const Assignment* gather = recent.gather_into(factor->access.node);
    if (gather == nullptr || !holds_full_floats(nodes[gather->value.access.node].type)) continue;
    if (!holds_full_floats(nodes[factor->access.node].type)) continue;
    if (has_padding(*factor, product.space) || reads(*gather, product.target.node)) continue;
    const auto iterators = iterators_at(factor->access, gather->target, gather->space);
    if (!iterators) continue;
    *factor = gather->value;
    substitute(*factor, *iterators);
    return product;
  }
  return std::nullopt;
}

// `table[id[r], i] += rows[r, i]`, which takes each element of the rows once.
bool scatters_whole_node(const Assignment& assignment, const Nodes& nodes) {
  if (assignment.accumulator != Accumulator::add || !assignment.value.is_load()) return false;
  if (!gathers(assignment.target) || !holds_full_floats(nodes[assignment.target.node].type)) return false;
  const Access& rows = assignment.value.access;
  return is_injective(rows, assignment.space) && product(assignment.space) == nodes[rows.node].elements();
}

// The product that made the scatter's rows, now adding straight into the table.
std::optional<Assignment> joined_with_product(const Assignment& scatter, const RecentResults& recent) {
  const Access& rows = scatter.value.access;
  const Assignment* product = recent.product_into(rows.node);
  if (product == nullptr || reads(*product, scatter.target.node)) return std::nullopt;
  const auto iterators = iterators_at(product->target, rows, scatter.space);
  if (!iterators) return std::nullopt;
  Assignment joined = *product;
  joined.target = scatter.target;
  joined.reset = scatter.reset;
  substitute(joined.target, *iterators);
  return joined;
}

class MultiplyTables : public ForwardTransform<MultiplyTables, RecentResults> {
 public:
  explicit MultiplyTables(Program& program) : nodes_(program.nodes) {
    iter(program.code, [&](const Assignment& assignment) {
      if (scatters_whole_node(assignment, nodes_)) scattered_.insert(assignment.value.access.node);
    });
  }

  void assignment(Assignment assignment, RecentResults& recent, Code& out) const {
    std::optional<Assignment> joined;
    if (as_product(assignment, nodes_)) {
      joined = joined_with_gather(assignment, recent, nodes_);
    } else if (scatters_whole_node(assignment, nodes_)) {
      joined = joined_with_product(assignment, recent);
    }
    const bool is_replaced = joined && multiply_by_entry(std::move(*joined), nodes_, out);
    recent.note(assignment, scattered_.contains(assignment.target.node), nodes_);
    if (!is_replaced) out.emplace_back(std::move(assignment));
  }

  static void barrier(const Statement& statement, RecentResults& recent, Code& /*out*/) {
    if (contains<Call>(statement) || contains<Exchange>(statement)) {
      recent = {};
    } else {
      recent.note_writes(statement);
    }
  }

 private:
  Nodes& nodes_;
  std::set<NodeId> scattered_;
};

}  // namespace

void multiply_tables(Program& program) { MultiplyTables(program).run(program.code); }

}  // namespace graft::compile
