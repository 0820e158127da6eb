// Removes assignments to temporaries that nothing reads, and the loops and conditions that this leaves empty.
//
//   t = exp(x);  u = 2 * t;  y = x + 1      =>      y = x + 1
//
// Needs: flat code.

#include <cstdint>
#include <unordered_set>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/liveness.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

// Down. A loop is only looked at, again and again, until what is live in it settles.
enum class Walk : uint8_t { removing, looking };

// Up. A loop or a condition is needed if any statement of its body is.
struct Needed {
  bool is_needed = false;

  static Needed empty() { return {.is_needed = false}; }
  static Needed empty_for_lazy() { return {.is_needed = true}; }
  static Needed combine(Needed a, Needed b) { return {.is_needed = a.is_needed || b.is_needed}; }
};

// Walks backward. Acc is what the code after the present statement reads.
class RemoveDeadCode : public Transform<RemoveDeadCode, Walk, LiveNodes, Needed> {
 public:
  explicit RemoveDeadCode(const Program& program)
      : nodes_(program.nodes), reached_by_calls_(nodes_that_calls_reach(program.code)) {}

  Needed sequence(Code& code, const Walk& walk, LiveNodes& live) {
    Needed any = Needed::empty();
    auto first_kept = code.end();  // What is kept gathers at the end.
    for (auto statement = code.end(); statement != code.begin();) {
      --statement;
      const Needed one = on(*statement, walk, live);
      any = Needed::combine(any, one);
      if (walk == Walk::looking || !one.is_needed) continue;
      --first_kept;
      if (first_kept != statement) *first_kept = std::move(*statement);
    }
    if (walk == Walk::removing) code.erase(code.begin(), first_kept);
    return any;
  }

  Needed statement(Statement& statement, const Walk& walk, LiveNodes& live) {
    if (auto* loop = statement.as<Loop>()) return on_loop(*loop, walk, live);
    if (auto* when = statement.as<When>()) {
      const Needed body = on_branch(when->body, walk, live);
      if (body.is_needed) live.add(when->condition);
      return body;
    }
    if (auto* function = statement.as<Function>()) {
      LiveNodes after_return;
      on(function->body, walk, after_return);
      return {.is_needed = true};
    }
    const auto* assignment = statement.as<Assignment>();
    if (assignment != nullptr && is_dead(assignment->target.node, live)) return {.is_needed = false};
    live.step_back_over(statement, nodes_);
    return {.is_needed = true};
  }

 private:
  bool is_dead(NodeId node, const LiveNodes& live) const {
    if (nodes_[node].storage != Storage::temporary) return false;
    return !live.contains(node) && !reached_by_calls_.contains(node);
  }

  // One round may read what the round before it wrote.
  Needed on_loop(Loop& loop, Walk walk, LiveNodes& live) {
    for (bool grew = true; grew;) {
      const size_t before = live.size();
      on_branch(loop.body, Walk::looking, live);
      grew = live.size() > before;
    }
    return on_branch(loop.body, walk, live);
  }

  Needed on_branch(Code& body, Walk walk, LiveNodes& live) {
    const size_t mark = live.begin_branch();
    const Needed needed = on(body, walk, live);
    live.end_branch(mark);
    return needed;
  }

  const Nodes& nodes_;
  std::unordered_set<NodeId> reached_by_calls_;
};

}  // namespace

void remove_dead_code(Program& program) { RemoveDeadCode(program).run(program.code, Walk::removing); }

}  // namespace graft::compile
