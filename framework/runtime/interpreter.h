#pragma once

#include <cstdint>
#include <vector>

#include "framework/base/exact_number.h"
#include "framework/ir/code.h"
#include "framework/runtime/communicator.h"

namespace graft::runtime {

enum class Arithmetic : uint8_t { f32, f64 };

/// A node's elements, integers too.
using Values = std::vector<ExactNumber>;

/// The reference interpreter: what it computes, statement by statement, is what code means.
/// `memory` holds what the caller has set, and what is left after the run. Empty nodes start as NaN.
void interpret(const ir::Program& program, ir::PerNode<Values>& memory, Arithmetic arithmetic,
               Communicator* replicas = nullptr);

/// Copies between a node's memory and the interpreter's.
Values widen(const ir::Node& node, const void* memory);
void narrow(const ir::Node& node, const Values& values, void* memory);

}  // namespace graft::runtime
