#include "framework/compile/rows/wide_region.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/hazards.h"
#include "framework/ir/rows.h"

namespace graft::compile {
namespace {

using namespace ir;

// Whether its assignments tell all that it reads and writes. Then it can move as a whole, as the attention or
// the scan of a student must, which lies between a teacher's logits and the loss.
bool shows_all_it_does(const Statement& statement) {
  return !any_part(statement, [](const Statement& each) {
    return each.as<Assignment>() == nullptr && each.as<Section>() == nullptr && each.as<Loop>() == nullptr;
  });
}

class RegionFinder {
 public:
  RegionFinder(const Code& code, const Uses& uses, NodeId wide, int64_t rows, Nodes& nodes)
      : code_(code), uses_(uses), nodes_(nodes), seed_(wide), rows_(rows) {}

  std::optional<WideRegion> run() && {
    if (!follow_wide_nodes() || !sort_statements()) return std::nullopt;
    for (Assignment& statement : region_.body) {
      if (!put_rows_first(statement) || !note_target(statement)) return std::nullopt;
    }
    const auto keeps_rows_apart = [&](const Assignment& each) { return reads_own_row(each); };
    if (!std::ranges::all_of(region_.body, keeps_rows_apart)) return std::nullopt;
    std::ranges::move(operand_copies_, std::back_inserter(region_.before));
    return std::move(region_);
  }

 private:
  // About as large as the logits, as their softmax and their gradient are.
  bool is_wide(int64_t elements) const { return 2 * elements > nodes_[seed_].elements(); }

  // The statement's iterators along the rows, by its first access to a node whose rows are known.
  std::vector<size_t> row_iterators(Assignment& statement) const {
    std::vector<const Access*> accesses{&statement.target};
    for (const Expr* operand : loads_in(statement.value)) accesses.push_back(&operand->access);
    for (const Access* access : accesses) {
      const auto found = region_.row_nodes.find(access->node);
      if (found != region_.row_nodes.end()) return iterators_along(statement, *access, found->second, nodes_);
    }
    return {};
  }

  // From one wide node to the next, through the statements that touch them.
  bool follow_wide_nodes() {
    std::vector<NodeId> unvisited;
    const auto add = [&](NodeId node) {
      const RowAxis axis{.stride = nodes_[node].elements() / rows_, .extent = rows_};
      if (region_.row_nodes.emplace(node, axis).second) unvisited.push_back(node);
    };
    add(seed_);
    while (!unvisited.empty()) {
      const NodeId node = unvisited.back();
      unvisited.pop_back();
      for (const Use& use : uses_.of(node)) {
        const auto* original = code_[use.position].as<Assignment>();
        if (original == nullptr) return false;
        if (!touching_.insert(use.position).second) continue;
        Assignment statement = *original;
        const std::vector<size_t> rows = row_iterators(statement);
        if (rows.empty()) return false;
        iter(statement, [&](const Access& access) {
          const Node& other = nodes_[access.node];
          const bool has_rows = depends_on(access, rows.back()) && other.elements() % rows_ == 0;
          if (other.storage == Storage::temporary && is_wide(other.elements()) && has_rows) add(access.node);
        });
      }
    }
    return true;
  }

  // A statement is in the body if it both follows from one that touches a wide node, and leads to one.
  bool sort_statements() {
    const size_t first = region_.first = *touching_.begin();
    const size_t last = region_.last = *touching_.rbegin();
    std::vector<std::vector<size_t>> needs(last + 1);
    std::vector<bool> follows(last + 1);
    std::vector<bool> leads(last + 1);
    Hazards hazards;
    for (size_t i = first; i <= last; ++i) {
      if (!shows_all_it_does(code_[i])) return false;
      iter(code_[i], [&](const Assignment& each) {
        std::ranges::copy(hazards.before(each), std::back_inserter(needs[i]));
        hazards.add(each, i);
      });
      leads[i] = touching_.contains(i);
      follows[i] =
          leads[i] || std::ranges::any_of(needs[i], [&](size_t earlier) { return follows[earlier]; });
    }
    for (size_t i = last; i > first; --i) {
      if (!leads[i]) continue;
      for (const size_t earlier : needs[i]) leads[earlier] = true;
    }

    for (size_t i = first; i <= last; ++i) {
      if (follows[i] && leads[i]) {
        const auto* statement = code_[i].as<Assignment>();
        if (statement == nullptr) return false;
        region_.body.push_back(*statement);
        written_.insert(statement->target.node);
      } else {
        (follows[i] ? region_.after : region_.before).push_back(code_[i]);
      }
    }
    return true;
  }

  bool put_rows_first(Assignment& statement) {
    if (statement.engine != Engine::vector) return false;
    const std::vector<size_t> rows = row_iterators(statement);
    if (rows.empty()) return false;
    if (!has_padding(statement, statement.space)) copy_uneven_operands(statement, rows);
    return merge_into_rows(statement, rows);
  }

  // Labels such as `y[b, t + 1]` do not lie evenly along the rows (b, t). A copy of them does.
  void copy_uneven_operands(Assignment& statement, const std::vector<size_t>& rows) {
    map(statement, [&](Access& read) {
      if (written_.contains(read.node) || has_lookups(read) || can_merge(read, rows, statement.space)) return;
      std::vector<size_t> used = rows;
      for (const size_t i : iterators_of(statement)) {
        if (depends_on(read, i) && std::ranges::count(rows, i) == 0) used.push_back(i);
      }
      if (is_wide(product(extents_of(used, statement.space)))) return;
      operand_copies_.emplace_back(copy_operand(statement, read, used, nodes_));
    });
    flatten_accesses(statement, nodes_);
  }

  // A target is written row by row, or it sums up all the rows.
  bool note_target(const Assignment& statement) {
    const NodeId node = statement.target.node;
    for_each_read(statement, [&](const Access& read) { seen_.insert(read.node); });
    // A reset will be moved ahead of all rows.
    if (!seen_.insert(node).second && statement.reset) return false;
    if (depends_on(statement.target, 0)) {
      const std::optional<RowAxis> axis = row_axis_of(statement.target, statement.space, nodes_);
      if (axis && !sums_.contains(node)) return region_.row_nodes.emplace(node, *axis).first->second == *axis;
    }
    const Accumulator join = joining(statement.accumulator);
    if (!accumulator_info(join).any_order || region_.row_nodes.contains(node)) return false;
    return sums_.emplace(node, join).first->second == join;
  }

  // A sum is complete only after the last rows, so the body must not read it.
  bool reads_own_row(const Assignment& statement) const {
    bool is_own = true;
    for_each_read(statement, [&](const Access& read) {
      const auto found = region_.row_nodes.find(read.node);
      const bool has_rows = found != region_.row_nodes.end();
      is_own &=
          has_rows ? row_axis_of(read, statement.space, nodes_) == found->second : !sums_.contains(read.node);
    });
    return is_own;
  }

  const Code& code_;
  const Uses& uses_;
  Nodes& nodes_;
  NodeId seed_;
  int64_t rows_;
  WideRegion region_;
  std::set<size_t> touching_;  // The positions of the statements that touch wide nodes.
  std::set<NodeId> written_;   // By the body.
  std::set<NodeId> seen_;      // What it names, as far as `note_target` has come.
  std::map<NodeId, Accumulator> sums_;
  Code operand_copies_;
};

}  // namespace

std::optional<WideRegion> find_wide_region(const Code& code, const Uses& uses, NodeId wide, int64_t rows,
                                           Nodes& nodes) {
  return RegionFinder(code, uses, wide, rows, nodes).run();
}

}  // namespace graft::compile
