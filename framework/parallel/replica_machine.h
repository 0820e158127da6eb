#pragma once

#include "framework/runtime/communicator.h"
#include "framework/schedule/machine.h"

namespace graft {

/// The machine that one of these replicas plans for. The ranks of the `world` use only the narrow
/// instructions that all of them have. Else they would round a product differently, and weights whose update
/// has one would drift apart.
scheduler::Machine machine_of(const Communicator& replicas, int threads);

}  // namespace graft
