#pragma once

#include <set>

#include "framework/ir/expr.h"

namespace graft::compile {

/// Whether the expression is a sum of terms that each have one of these nodes as a factor, once.
bool is_linear_in(const std::set<ir::NodeId>& variables, const ir::Expr& expr);

}  // namespace graft::compile
