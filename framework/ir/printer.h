#pragma once

#include <string>
#include <string_view>

#include "framework/ir/code.h"

namespace graft::ir {

/// The code as people read it, one assignment a line:
///
///     fc1[i, j] =+ fc1.weight[j, k] * x[i, k]    for i < 128, j < 256, k < 784
///
/// `=+` resets before it accumulates, and `+=` does not. Different nodes of one name get `#2`, `#3`.
std::string to_string(const Code& code, const Nodes& nodes);
std::string to_string(const Assignment& assignment, const Nodes& nodes);
std::string_view to_string(Engine engine);

/// The flow of data between nodes, in Graphviz's DOT language. Each kernel is a box.
std::string to_dot(const Program& program);

}  // namespace graft::ir
