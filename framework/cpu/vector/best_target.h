#pragma once

#include <cstdint>

#include <hwy/targets.h>

#include "framework/cpu/target.h"

#define GRAFT_RETURN_IF_BEST(TARGET, NAMESPACE) \
  if (best == (TARGET)) return NAMESPACE::table_of_target();

/// For a file that Highway compiles once for each target: gives `table_of_target()` of the best one that may
/// be used. Highway's own dispatch can be limited only for the whole process, which would reach the host's
/// code too.
#define GRAFT_TABLE_OF_BEST_TARGET()                                                         \
  [] {                                                                                       \
    const int64_t usable = hwy::SupportedTargets() & HWY_TARGETS & ~barred_vector_targets(); \
    const int64_t best = usable & -usable; /* The lowest bit. */                             \
    HWY_VISIT_TARGETS(GRAFT_RETURN_IF_BEST)                                                  \
    return HWY_STATIC_DISPATCH(table_of_target)();                                           \
  }()
