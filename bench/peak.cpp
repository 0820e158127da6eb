// peak/fma: the most multiply-adds that all threads can do, with everything in registers.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "bench/peak.cpp"
#include <benchmark/benchmark.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <omp.h>

HWY_BEFORE_NAMESPACE();
namespace graft::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Enough independent chains to keep two units busy through a latency of five cycles.
template <class... Vectors>
HWY_INLINE float run_chains(int rounds, float factor, Vectors... chains) {
  const hn::ScalableTag<float> d;
  const auto scale = hn::Set(d, factor);
  for (int i = 0; i < rounds; ++i) ((chains = hn::MulAdd(chains, scale, scale)), ...);
  return (hn::GetLane(chains) + ...);
}

double multiply_add(float factor) {
  constexpr int rounds = 1'000'000;
  const hn::ScalableTag<float> d;
  const auto at = [&](float start) HWY_ATTR { return hn::Set(d, start); };
  benchmark::DoNotOptimize(run_chains(rounds, factor, at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7),
                                      at(8), at(9), at(10), at(11)));
  return 2.0 * rounds * 12 * static_cast<double>(hn::Lanes(d));
}

}  // namespace graft::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::bench {
namespace {

HWY_EXPORT(multiply_add);

void time_peak(benchmark::State& state) {
  double flops = 0;
  while (state.KeepRunning()) {
#pragma omp parallel reduction(+ : flops)
    flops += HWY_DYNAMIC_DISPATCH(multiply_add)(0.5F);
  }
  state.counters["flops"] = {flops, benchmark::Counter::kIsRate};
}

BENCHMARK(time_peak)->Name("peak/fma")->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace graft::bench
#endif
