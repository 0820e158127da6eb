#include "framework/cpu/caches.h"

#include <algorithm>

#include <unistd.h>

namespace graft::cpu {
namespace {

int64_t cache_bytes(int name) { return std::max<int64_t>(sysconf(name), 0); }

}  // namespace

Caches caches() {
  // Asked once: it can be slow in a virtual machine, and all plans of a process should go by one answer.
  static const Caches found{.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE),
                            .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE)};
  return found;
}

}  // namespace graft::cpu
