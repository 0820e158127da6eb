#include "framework/ir/verifier.h"

#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"

namespace graft::ir {
namespace {

void verify(const Assignment& assignment, const Nodes& nodes) {
  const Extents& space = assignment.space;
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) throw InternalError(text(fault, " in: ", to_string(assignment, nodes)));
  };
  iter(assignment, [&](const Index& index) {
    for (size_t i = space.size(); i < index.scales.size(); ++i)
      require(index.scales[i] == 0, "an unknown iterator");
    for (const Lookup& lookup : index.lookups) {
      require(holds_integers(nodes[lookup.source.node].type), "an index that is no integer");
    }
  });
  iter(assignment, [&](const Expr& expr) {
    require(expr.args.size() == op_info(expr.op).arity, "a wrong number of arguments");
  });
  const Storage storage = nodes[assignment.target.node].storage;
  require(storage != Storage::input && storage != Storage::constant, "a write to a read-only node");
  require(!assignment.reset || assignment.accumulator != Accumulator::set, "a reset without an accumulator");
  if (product(space) == 0) return;

  require(accumulator_info(assignment.accumulator).any_order || is_injective(assignment.target, space),
          "colliding indices");
  iter(assignment, [&](const Access& access) {
    require(nodes[access.node].storage != Storage::function, "a function used as data");
    int64_t last = 0;
    for (const Subscript& subscript : access.subscripts) {
      if (subscript.extent == 0) return;
      last += subscript.stride *
              (is_checked(subscript, space) ? subscript.extent - 1 : range(subscript.index, space).high);
    }
    require(last < nodes[access.node].elements(), "an access past the end of its node");
  });
}

}  // namespace

void verify(const Program& program) {
  const Nodes& nodes = program.nodes;
  const auto require = [&](bool holds, NodeId id, std::string_view fault) {
    if (!holds) throw InternalError(text(describe(nodes, id), ' ', fault));
  };
  iter(program.code, [&](const NodeId& id) {
    if (static_cast<size_t>(id) >= nodes.size()) throw InternalError("code names a node that does not exist");
  });
  iter(program.code, Match{[&](const Assignment& assignment) { verify(assignment, nodes); },
                           [&](const When& when) {
                             require(nodes[when.condition].elements() == 1, when.condition,
                                     "is no scalar condition");
                           },
                           [&](const Loop& loop) {
                             const Node& counter = nodes[loop.counter];
                             require(counter.elements() == 1 && counter.type == ElementType::i32,
                                     loop.counter, "is no counter");
                           },
                           [&](const Call& call) {
                             require(nodes[call.callee].storage == Storage::function, call.callee,
                                     "is called but no function");
                           }});
}

}  // namespace graft::ir
