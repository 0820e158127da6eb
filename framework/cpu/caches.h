#pragma once

#include <cstdint>

namespace graft::cpu {

/// The data caches of one core. A size of 0 is unknown.
struct Caches {
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
};

/// As the C library reports them. On many processors other than x86 it does not know.
Caches caches();

}  // namespace graft::cpu
