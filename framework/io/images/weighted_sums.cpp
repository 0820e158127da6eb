// The two inner loops of resizing. Highway compiles them once for each instruction set, and all give the same
// bytes.
#include "framework/cpu/vector/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "framework/io/images/weighted_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/io/images/weighted_sums.h"

HWY_BEFORE_NAMESPACE();
namespace graft::images::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Sums start at a half, so that dropping their fraction rounds them.
constexpr int32_t one_half = 1 << (weight_bits - 1);

template <class Tag>
HWY_INLINE hn::Vec<Tag> add_weighted(Tag tag, hn::Vec<Tag> sum, const uint8_t* bytes, hn::Vec<Tag> weight) {
  const auto values = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<uint8_t, Tag>(), bytes));
  return hn::Add(sum, hn::Mul(values, weight));
}

/// Clamps to 0..255.
template <class Tag>
HWY_INLINE void store_bytes(Tag, hn::Vec<Tag> sum, uint8_t* bytes) {
  const hn::Rebind<uint8_t, Tag> byte_tag;
  hn::StoreU(hn::DemoteTo(byte_tag, hn::ShiftRight<weight_bits>(sum)), byte_tag, bytes);
}

// A vector holds one pixel. Its fourth lane is waste, which the next pixel overwrites.
void across_loop(const uint8_t* row, const Taps& taps, uint8_t* result) {
  const hn::FixedTag<int32_t, 4> tag;
  const int32_t* all_weights = taps.weights.data();
  for (const Window& window : taps.windows) {
    const uint8_t* pixels = row + window.first * Image::channels;
    const int32_t* weights = all_weights + window.first_weight;
    auto sum = hn::Set(tag, one_half);
    for (int64_t i = 0; i < window.count; ++i)
      sum = add_weighted(tag, sum, pixels + i * Image::channels, hn::Set(tag, weights[i]));
    store_bytes(tag, sum, result);
    result += Image::channels;
  }
}

// Two vectors at a time share the cost of fetching a row's address and weight.
void down_loop(std::span<const uint8_t* const> rows, const int32_t* weights, int64_t bytes, uint8_t* result) {
  const hn::ScalableTag<int32_t> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  for (int64_t x = 0; x < bytes; x += 2 * lanes) {
    auto left = hn::Set(tag, one_half);
    auto right = left;
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto weight = hn::Set(tag, weights[i]);
      left = add_weighted(tag, left, rows[i] + x, weight);
      right = add_weighted(tag, right, rows[i] + x + lanes, weight);
    }
    store_bytes(tag, left, result + x);
    store_bytes(tag, right, result + x + lanes);
  }
}

}  // namespace
}  // namespace graft::images::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::images {

HWY_EXPORT(across_loop);
HWY_EXPORT(down_loop);

void sum_across(const uint8_t* row, const Taps& taps, uint8_t* result) {
  HWY_DYNAMIC_DISPATCH(across_loop)(row, taps, result);
}

void sum_down(std::span<const uint8_t* const> rows, const int32_t* weights, int64_t bytes, uint8_t* result) {
  HWY_DYNAMIC_DISPATCH(down_loop)(rows, weights, bytes, result);
}

}  // namespace graft::images
#endif
