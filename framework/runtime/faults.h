#pragma once

#include <string_view>

#include "framework/ir/node.h"

/// Errors that only a run can find. The interpreter and compiled code word them alike.
namespace graft::runtime {

/// Starts the role of a table that exists only to check values. The rest of the role is the error's message.
inline constexpr std::string_view check_role = "check: ";

/// `table` was indexed with a value read from `source`.
[[noreturn]] void throw_index_out_of_range(const ir::Nodes& nodes, ir::NodeId table, ir::NodeId source,
                                           int64_t index, int64_t extent);

[[noreturn]] void throw_too_deep(const ir::Nodes& nodes, ir::NodeId function, int max_depth);

}  // namespace graft::runtime
