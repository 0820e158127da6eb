// Writes a value straight to where a copy would take it. These are the copies that `propagate_copies` must
// leave, because their readers need them in order: attention's heads joined, or the parts of a concatenation.
//
//   a[b, h, t, d] =+ p[b, h, t, s] * v[b, h, s, d]      =>      y[b, t, h, d] =+ p[b, h, t, s] * v[b, h, s,
//   d] y[b, t, h, d] = a[b, h, t, d]
//
// Needs: flat code, before matmuls are recognised. It leaves loops, conditions and functions alone.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/copy_view.h"
#include "framework/compile/matmul_draft.h"
#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

bool copies_a_whole_temporary(const Statement& statement, const Nodes& nodes) {
  const auto* copy = statement.as<Assignment>();
  if (copy == nullptr || copy->accumulator != Accumulator::set || !copy->value.is_load()) return false;
  const Node& from = nodes[copy->value.access.node];
  const Node& to = nodes[copy->target.node];
  return from.storage == Storage::temporary && to.storage == Storage::temporary &&
         from.elements() == product(copy->space) && from.elements() > 0 && !has_lookups(*copy);
}

// The rows, columns and depth of the matmuls that a statement would become, if it needs no packing.
std::optional<Extents> direct_matmul_sizes(const Assignment& statement, const Nodes& nodes) {
  if (!is_direct_matmul(statement, nodes)) return std::nullopt;
  const Assignment finished = MatmulDraft::of(statement, nodes).value().finish(nodes);
  const Matmul matmul = as_matmul(finished).value();
  return Extents{matmul.m.extent, matmul.n.extent, matmul.k.extent};
}

// The statement with each access to the view's node pointed at the view's source, if that is no slower.
std::optional<Assignment> through_view(const Assignment& before, const CopyView& view, const Nodes& nodes) {
  if (before.engine != Engine::vector) return std::nullopt;
  std::optional<Assignment> changed = view.redirect(before);
  if (!changed || direct_matmul_sizes(*changed, nodes) != direct_matmul_sizes(before, nodes))
    return std::nullopt;
  return changed;
}

class CopyStores {
 public:
  explicit CopyStores(Program& program) : code_(program.code), nodes_(program.nodes), uses_(program.code) {}

  void run() {
    for (size_t position = 0; position < code_.size(); ++position) {
      if (copies_a_whole_temporary(code_[position], nodes_)) store_in(position);
    }
    if (needless_.empty()) return;

    std::multimap<size_t, NodeId> zeroed_before;
    for (const auto& [node, host] : hosts_) {
      if (host.starts_at_zero) zeroed_before.emplace(host.first_write, node);
    }
    Code out;
    for (size_t position = 0; position < code_.size(); ++position) {
      const auto [first, end] = zeroed_before.equal_range(position);
      for (auto each = first; each != end; ++each)
        out.emplace_back(fill(nodes_, each->second, 0, nodes_[each->second].origin.where));
      if (!needless_.contains(position)) out.push_back(std::move(code_[position]));
    }
    code_ = std::move(out);
  }

 private:
  const Assignment* at(size_t position) const { return code_[position].as<Assignment>(); }

  // Whether the node is only written by copies into separate parts. It does not matter when those arrive.
  bool is_made_of_parts(NodeId node) const {
    // Each part is compared with all before it, so this bounds the time to compile.
    constexpr size_t most_parts = 16;
    std::vector<const Assignment*> parts;
    for (const Use& use : uses_.of(node)) {
      const Assignment* statement = at(use.position);
      if (statement == nullptr) return false;
      if (!use.writes) continue;
      const auto is_apart = [&](const Assignment* other) { return writes_apart(*other, *statement); };
      if (statement->accumulator != Accumulator::set || parts.size() == most_parts) return false;
      if (!std::ranges::all_of(parts, is_apart)) return false;
      parts.push_back(statement);
    }
    return true;
  }

  void store_in(size_t position) {
    const Assignment& copy = *at(position);
    const NodeId from = copy.value.access.node;
    const NodeId to = copy.target.node;
    const std::span<const Use> uses = uses_.of(from);
    if (from == to || hosts_.contains(from) || !uses_.is_written(from)) return;
    if (uses_.last_write(from)->position > position || !is_made_of_parts(to)) return;
    const std::optional<CopyView> view =
        CopyView::of({.space = copy.space, .target = copy.value.access, .value = load(copy.target)}, nodes_);
    if (!view || view->transposes()) return;

    const bool is_part = !covers_target(copy, nodes_);
    const size_t first = uses.front().position;
    if (!uses.front().writes) return;
    std::map<size_t, Assignment> changed;
    for (const Use& use : uses) {
      if (use.position == position) continue;
      const Assignment* statement = at(use.position);
      if (statement == nullptr || mentions(*statement, to)) return;
      std::optional<Assignment> moved = through_view(*statement, *view, nodes_);
      if (!moved) return;
      changed.insert_or_assign(use.position, std::move(*moved));
      const bool resets_others = is_part && use.writes && statement->reset;
      if (resets_others && (use.position != first || statement->accumulator != Accumulator::add)) return;
    }

    Host& host = hosts_.try_emplace(to, Host{.first_write = uses_.of(to).front().position}).first->second;
    host.first_write = std::min(host.first_write, first);
    host.starts_at_zero |= is_part && std::exchange(changed.at(first).reset, false);
    for (auto& [place, statement] : changed) code_[place] = std::move(statement);
    needless_.insert(position);
  }

  // A node that others are now stored in.
  struct Host {
    size_t first_write = 0;
    // A reset of one part would clear the others too, so a fill stands for all of them.
    bool starts_at_zero = false;
  };

  Code& code_;
  const Nodes& nodes_;
  // Statements change in place, so only the positions in it stay good, and not those of hosts.
  const Uses uses_;
  std::map<NodeId, Host> hosts_;
  std::set<size_t> needless_;
};

}  // namespace

void store_in_copies(Program& program) {
  const auto is_candidate = [&](const Statement& each) {
    return copies_a_whole_temporary(each, program.nodes);
  };
  if (std::ranges::any_of(program.code, is_candidate)) CopyStores(program).run();
}

}  // namespace graft::compile
