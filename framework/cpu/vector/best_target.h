#pragma once

#include <cstdint>

#include <hwy/targets.h>

#include "framework/cpu/target.h"

namespace graft::cpu {

/// The best of these targets of Highway that may be used, or 0. Highway's own dispatch can be limited only
/// for the whole process, which would reach the host's code too.
inline int64_t best_vector_target(int64_t compiled) {
  const int64_t usable = hwy::SupportedTargets() & compiled & ~barred_vector_targets();
  return usable & -usable;  // The lowest bit.
}

}  // namespace graft::cpu
