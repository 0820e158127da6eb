#include <algorithm>
#include <unordered_set>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

struct Live {
  std::unordered_set<NodeId> nodes;  // The temporaries that later code reads.
  std::vector<NodeId> ended;         // Those that were taken out, in order.
};

// A loop is walked without removing anything until what is live in it settles.
struct Mode {
  bool removes = true;
};

struct Needed {
  bool is_needed = false;

  static Needed empty() { return {false}; }
  static Needed empty_for_lazy() { return {true}; }
  static Needed combine(Needed a, Needed b) { return {a.is_needed || b.is_needed}; }
};

class DeadCode : public Transform<DeadCode, Mode, Live, Needed> {
 public:
  explicit DeadCode(const Program& program) : nodes_(&program.nodes) {
    // A call may read whatever its function captures.
    iter(program.code, [&](const Function& function) {
      std::unordered_set<NodeId> own;
      iter(function, [&](const Function& inner) { own.insert(inner.locals.begin(), inner.locals.end()); });
      iter(function.body, [&](const NodeId& node) {
        if (!own.contains(node)) captured_.insert(node);
      });
    });
  }

  Needed sequence(Code& code, const Mode& mode, Live& live) {
    Needed any = Needed::empty();
    auto kept = code.end();
    for (auto statement = code.end(); statement != code.begin();) {
      const Needed one = on(*--statement, mode, live);
      any = Needed::combine(any, one);
      if (mode.removes && one.is_needed && --kept != statement) *kept = std::move(*statement);
    }
    if (mode.removes) code.erase(code.begin(), kept);
    return any;
  }

  Needed statement(Statement& statement, const Mode& mode, Live& live) {
    return std::visit([&](auto& kind) { return visit(kind, mode, live); }, statement);
  }

 private:
  Needed visit(const Assignment& assignment, const Mode& /*mode*/, Live& live) const {
    const NodeId node = assignment.target.node;
    if ((*nodes_)[node].storage == Storage::temporary && !live.nodes.contains(node) &&
        !captured_.contains(node))
      return {false};
    if (overwrites_target(assignment, *nodes_) && live.nodes.erase(node) > 0) live.ended.push_back(node);
    for_each_read(assignment, [&](const Access& read) { note(read.node, live); });
    return {true};
  }

  Needed visit(Loop& loop, const Mode& mode, Live& live) {
    for (size_t before = -1; before != live.nodes.size();) {
      before = live.nodes.size();
      maybe(loop.body, {.removes = false}, live);
    }
    return maybe(loop.body, mode, live);
  }

  Needed visit(When& when, const Mode& mode, Live& live) {
    const Needed body = maybe(when.body, mode, live);
    if (body.is_needed) note(when.condition, live);
    return body;
  }

  Needed visit(Function& function, const Mode& mode, Live& /*live*/) {
    Live after_return;
    on(function.body, mode, after_return);
    return {true};
  }

  template <class Other>
  Needed visit(const Other& other, const Mode& /*mode*/, Live& live) const {
    iter(other, [&](const NodeId& node) { note(node, live); });
    return {true};
  }

  // Code that may not run ends no value's life.
  Needed maybe(Code& body, const Mode& mode, Live& live) {
    const auto before = std::ssize(live.ended);
    const Needed needed = on(body, mode, live);
    live.nodes.insert(live.ended.begin() + before, live.ended.end());
    live.ended.erase(live.ended.begin() + before, live.ended.end());
    return needed;
  }

  void note(NodeId node, Live& live) const {
    if ((*nodes_)[node].storage == Storage::temporary) live.nodes.insert(node);
  }

  const Nodes* nodes_;
  std::unordered_set<NodeId> captured_;
};

}  // namespace

void remove_dead_code(Program& program) { DeadCode(program).run(program.code); }

}  // namespace graft::compile
