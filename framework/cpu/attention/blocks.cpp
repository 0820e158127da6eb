// Highway compiles these loops once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/attention/blocks.cpp"
#include <cstddef>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/cpu/attention/blocks.h"
#include "framework/cpu/vector/best_target.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::attention::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));

void fill(const Block& block, float value) {
  const auto [data, runs, run_stride, run_length] = block;
  const auto values = hn::Set(d, value);
  for (int64_t i = 0; i < runs; ++i) {
    float* const run = data + i * run_stride;
    int64_t j = 0;
    for (; j + lanes <= run_length; j += lanes) hn::StoreU(values, d, run + j);
    if (j < run_length) hn::StoreN(values, d, run + j, static_cast<size_t>(run_length - j));
  }
}

// Magnitudes are in the order of their bits, with NaN above all.
bool is_below(const Block& block, float limit) {
  constexpr hn::RebindToSigned<decltype(d)> bits;
  const auto [data, runs, run_stride, run_length] = block;
  auto largest = hn::Zero(bits);
  for (int64_t i = 0; i < runs; ++i) {
    const float* const run = data + i * run_stride;
    int64_t j = 0;
    for (; j + lanes <= run_length; j += lanes)
      largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(hn::LoadU(d, run + j))));
    if (j == run_length) continue;
    const auto rest = hn::LoadN(d, run + j, static_cast<size_t>(run_length - j));
    largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(rest)));
  }
  return hn::AllTrue(bits, hn::Lt(largest, hn::BitCast(bits, hn::Set(d, limit))));
}

const BlockKernels* table_of_target() {
  static constexpr BlockKernels kernels{.fill = &fill, .is_below = &is_below};
  return &kernels;
}

}  // namespace
}  // namespace graft::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu::attention {

const BlockKernels& block_kernels() {
  static const BlockKernels& kernels = *GRAFT_TABLE_OF_BEST_TARGET();
  return kernels;
}

}  // namespace graft::cpu::attention
#endif
