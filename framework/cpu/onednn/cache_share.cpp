#include "framework/cpu/onednn/cache_share.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include <oneapi/dnnl/dnnl.hpp>

namespace graft::cpu {
namespace {

// A cut locks the whole process's cache, so it waits until there is something to gain.
constexpr int drops_between_cuts = 16;
// Enough for a small model that is compiled again and again.
constexpr int least_kept = 32;

std::atomic<int> in_use = 0;
std::atomic<int> dropped = 0;

// Lowering the capacity evicts the entries that were used longest ago. A primitive in use outlives its entry.
void cut_cache(int entries) {
  const int capacity = dnnl::get_primitive_cache_capacity();
  if (capacity <= entries) return;
  dnnl::set_primitive_cache_capacity(entries);
  dnnl::set_primitive_cache_capacity(capacity);
}

}  // namespace

CacheShare::CacheShare() {
  static std::mutex mutex;
  static int kept = least_kept;
  const std::scoped_lock lock(mutex);
  kept = std::max(kept, ++in_use);
  if (dropped < drops_between_cuts) return;
  dropped = 0;
  cut_cache(kept);
}

CacheShare::~CacheShare() {
  --in_use;
  ++dropped;
}

}  // namespace graft::cpu
