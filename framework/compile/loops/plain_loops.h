#pragma once

#include <algorithm>
#include <cstdint>

#include "framework/ir/code.h"

/// For the passes that move statements into and out of a loop.
namespace graft::compile {

/// Whether it is a loop of several rounds whose body holds only assignments.
inline bool is_loop_of_assignments(const ir::Statement& statement) {
  const auto* loop = statement.as<ir::Loop>();
  const auto is_assignment = [](const ir::Statement& each) { return each.as<ir::Assignment>() != nullptr; };
  return loop != nullptr && loop->count > 1 && std::ranges::all_of(loop->body, is_assignment);
}

/// An axis along which the loop walks, one position in each round.
inline ir::Subscript round_subscript(const ir::Loop& loop, int64_t stride) {
  const ir::Lookup counter{.source = {.node = loop.counter}};
  return {.index = {.lookups = {counter}}, .extent = loop.count, .stride = stride};
}

}  // namespace graft::compile
