#pragma once

#include <cstddef>
#include <set>

#include "framework/compile/attention/sequence.h"

namespace graft::compile {

/// Lets attention's statements read and write through the copies that split and join heads. Gives the
/// positions of the copies that are no longer needed.
std::set<size_t> bypass_head_copies(Sequence& sequence);

}  // namespace graft::compile
