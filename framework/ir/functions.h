#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "framework/ir/code.h"

/// Which functions code defines, and what they capture.
namespace graft::ir {

/// They point into the code.
using Functions = std::map<NodeId, const Function*>;

/// All that the code defines, at any depth, by their names.
Functions functions_in(const Code& code);

/// Its parameters and locals.
std::set<NodeId> bound_nodes(const Function& function);

/// The nodes that the body names and that are not bound, in order of first use. The names of
/// the functions that it calls or passes on are among them. The body must define no function.
std::vector<NodeId> free_nodes(const Function& function);

/// Adds parameters at the end, through which a function gets what it captured.
void add_extra_parameters(Function& function, std::span<const NodeId> captured);
std::span<const NodeId> extra_parameters_of(const Function& function);

/// A function that is lifted out of its program altogether: it has a table of nodes of its own, which holds
/// just its parameters and then its locals. All that is known of each is its type and how many elements it
/// has.
struct ClosedFunction {
  Nodes nodes;
  Function function;
};

struct Closure {
  ClosedFunction closed;
  /// For each of its nodes, the one of the program that it stands for.
  std::vector<NodeId> originals;
};

/// Lifts an anonymous function that calls no other. Nodes are numbered in order of first use, so two bodies
/// that do the same to different nodes give functions that are equal in structure:
///
///     y[i] = relu(x[i])    =>    f(0, 1): 1[i] = relu(0[i])    with originals x, y
///     z[i] = relu(y[i])    =>    f(0, 1): 1[i] = relu(0[i])    with originals y, z
///     z[i] = relu(z[i])    =>    f(0):    0[i] = relu(0[i])    with the original z
Closure close_function(Function function, const Nodes& nodes);

}  // namespace graft::ir
