#include <optional>

#include <omp.h>
#ifdef __SSE__
#include <pmmintrin.h>
#endif

#include "framework/runtime/denormals.h"

namespace graft::runtime {
namespace {

#ifdef __SSE__
constexpr uint32_t flushing = _MM_MASK_MASK | _MM_ROUND_NEAREST | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;

uint32_t exchange_float_settings(uint32_t settings) {
  const uint32_t before = _mm_getcsr();
  _mm_setcsr(settings);
  return before;
}
#else
constexpr uint32_t flushing = 0;

uint32_t exchange_float_settings(uint32_t settings) { return settings; }
#endif

thread_local int flushes = 0;
thread_local uint32_t host_settings = flushing;

void flush_on_workers(int team, bool flush) {
  static thread_local std::optional<FlushDenormals> held;
  const HostFloatSettings host;
#pragma omp parallel num_threads(team)
  if (omp_get_thread_num() != 0) {
    held.reset();
    if (flush) held.emplace();
  }
}

}  // namespace

FlushDenormals::FlushDenormals() : before_(exchange_float_settings(flushing)) {
  if (flushes++ == 0) host_settings = before_;
}
FlushDenormals::~FlushDenormals() {
  --flushes;
  exchange_float_settings(before_);
}

HostFloatSettings::HostFloatSettings() : before_(exchange_float_settings(host_settings)) {}
HostFloatSettings::~HostFloatSettings() { exchange_float_settings(before_); }

FlushOnWorkers::FlushOnWorkers(int team) : team_(team) { flush_on_workers(team_, true); }
FlushOnWorkers::~FlushOnWorkers() { flush_on_workers(team_, false); }

}  // namespace graft::runtime
