// Attention reads and writes a head's matrix at any stride. So of two temporaries that hold the same numbers
// in different orders, the one that it names can go.
//
//   y[h, t, w] =+ p[h, t, k] * v[h, k, w]      =>      joined[t, h, w] =+ p[h, t, k] * v[h, k, w]
//   joined[t, h, w] = y[h, t, w]
//
// Needs: attention's statements have their form, and are not in sections yet.

#include "framework/compile/attention/bypass_head_copies.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "framework/compile/attention/attention_form.h"
#include "framework/compile/copy_view.h"
#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

class CopyBypass {
 public:
  explicit CopyBypass(Sequence& sequence) : sequence_(sequence) {}

  // Gives whether the copy can go.
  bool bypass(size_t position) {
    const auto* copy = sequence_.code[position].as<Assignment>();
    if (copy == nullptr || copy->engine != Engine::vector || !copy->value.is_load()) return false;
    const NodeId from = copy->value.access.node;
    const NodeId to = copy->target.node;
    if (changed_.contains(from) || changed_.contains(to)) return false;
    const bool is_result = is_named_by_attention(from, /*writes=*/true);
    if (!is_result && !is_named_by_attention(to, /*writes=*/false)) return false;
    if (!sequence_.owns(from) || !sequence_.owns(to) || !hold_the_same_from(position, from, to)) return false;

    Assignment inverse = *copy;
    std::swap(inverse.target, inverse.value.access);
    const std::optional<CopyView> forward = CopyView::of(*copy, sequence_.nodes);
    const std::optional<CopyView> backward = CopyView::of(inverse, sequence_.nodes);
    if (!forward || !backward || !replace_node(is_result ? *backward : *forward, position)) return false;
    changed_.insert({from, to});
    return true;
  }

 private:
  const Assignment& at(const Use& use) const { return *sequence_.code[use.position].as<Assignment>(); }

  bool is_named_by_attention(NodeId node, bool writes) const {
    return std::ranges::any_of(sequence_.uses.of(node), [&](const Use& use) {
      const auto* statement = sequence_.code[use.position].as<Assignment>();
      return use.writes == writes && statement != nullptr && statement->engine == Engine::attention;
    });
  }

  bool hold_the_same_from(size_t copy, NodeId from, NodeId to) const {
    const size_t end = sequence_.code.size();
    return sequence_.uses.of(to).front().position == copy && !sequence_.changes(from, copy, end) &&
           !sequence_.changes(to, copy, end) &&
           sequence_.nodes[from].elements() == sequence_.nodes[to].elements();
  }

  // Changes nothing unless all of the node's other statements can take the view.
  bool replace_node(const CopyView& view, size_t copy) {
    if (!holds_full_floats(sequence_.nodes[view.definition().target.node].type)) return false;
    std::map<size_t, Assignment> rewritten;
    for (const Use& use : sequence_.uses.of(view.definition().target.node)) {
      if (use.position == copy) continue;
      std::optional<Assignment> statement = view.redirect(at(use));
      if (!statement || !keeps_form(*statement, at(use), view)) return false;
      rewritten.insert_or_assign(use.position, std::move(*statement));
    }
    for (auto& [position, statement] : rewritten) sequence_.code[position] = std::move(statement);
    return true;
  }

  bool keeps_form(Assignment& statement, const Assignment& before, const CopyView& view) const {
    if (statement.engine != Engine::attention)
      return statement.engine == Engine::vector && !view.transposes();
    const bool is_product = before.space.back() > 1;
    return is_product && statement.space == before.space && take_attention_form(statement, sequence_.nodes);
  }

  Sequence& sequence_;
  // The sequence's uses of these are out of date.
  std::set<NodeId> changed_;
};

}  // namespace

std::set<size_t> bypass_head_copies(Sequence& sequence) {
  CopyBypass bypass(sequence);
  std::set<size_t> needless;
  for (size_t position = 0; position < sequence.code.size(); ++position) {
    if (bypass.bypass(position)) needless.insert(position);
  }
  return needless;
}

}  // namespace graft::compile
