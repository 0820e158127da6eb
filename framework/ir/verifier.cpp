#include "framework/ir/verifier.h"

#include <string_view>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/printer.h"

namespace graft::ir {
namespace {

// The highest address that the access can reach, or -1 if it reaches none.
int64_t last_address(const Access& access, const Extents& space) {
  int64_t last = 0;
  for (const Subscript& subscript : access.subscripts) {
    if (subscript.extent == 0) return -1;
    const bool may_reach_the_end = is_checked(subscript, space);
    const int64_t highest = may_reach_the_end ? subscript.extent - 1 : range(subscript.index, space).high;
    last += highest * subscript.stride;
  }
  return last;
}

void verify_assignment(const Assignment& assignment, const Nodes& nodes) {
  const Extents& space = assignment.space;
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) throw InternalError(text(fault, " in: ", to_string(assignment, nodes)));
  };
  iter(assignment, [&](const Index& index) {
    for (size_t i = space.size(); i < index.scales.size(); ++i)
      require(index.scales[i] == 0, "an unknown iterator");
    for (const Lookup& lookup : index.lookups) {
      require(holds_integers(nodes[lookup.source.node].type), "an index that is no integer");
      const bool is_i64 = nodes[lookup.source.node].type == ElementType::i64;
      require(lookup.reads_i64 == is_i64, "an index that is read as another type");
    }
  });
  iter(assignment, [&](const Expr& expr) {
    require(expr.args.size() == op_info(expr.op).arity, "a wrong number of arguments");
    require(!expr.on_integers || expr.is_i64 || !has_i64_argument(expr, nodes), "an i64 that is used as i32");
  });
  const Storage storage = nodes[assignment.target.node].storage;
  require(storage != Storage::input && storage != Storage::constant, "a write to a read-only node");
  require(!assignment.reset || assignment.accumulator != Accumulator::set, "a reset without an accumulator");
  if (product(space) == 0) return;

  const bool may_collide = accumulator_info(assignment.accumulator).any_order;
  require(may_collide || is_injective(assignment.target, space), "colliding indices");
  iter(assignment, [&](const Access& access) {
    const Node& node = nodes[access.node];
    require(node.storage != Storage::function, "a function used as data");
    require(last_address(access, space) < node.elements(), "an access past the end of its node");
  });
}

void verify_statement(const Statement& statement, const Nodes& nodes) {
  const auto require = [&](bool holds, NodeId id, std::string_view fault) {
    if (!holds) throw InternalError(text(describe(nodes, id), ' ', fault));
  };
  if (const auto* assignment = statement.as<Assignment>()) {
    verify_assignment(*assignment, nodes);
  } else if (const auto* when = statement.as<When>()) {
    require(nodes[when->condition].elements() == 1, when->condition, "is no scalar condition");
  } else if (const auto* loop = statement.as<Loop>()) {
    const Node& counter = nodes[loop->counter];
    require(counter.elements() == 1 && counter.type == ElementType::i32, loop->counter, "is no counter");
  } else if (const auto* call = statement.as<Call>()) {
    require(nodes[call->callee].storage == Storage::function, call->callee, "is called but no function");
  }
}

}  // namespace

void verify(const Program& program) {
  const Nodes& nodes = program.nodes;
  iter(program.code, [&](const NodeId& id) {
    if (static_cast<size_t>(id) >= nodes.size()) throw InternalError("code names a node that does not exist");
  });
  iter(program.code, [&](const Statement& statement) { verify_statement(statement, nodes); });
}

}  // namespace graft::ir
