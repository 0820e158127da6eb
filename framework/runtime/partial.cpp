#include "framework/runtime/partial.h"

#include <algorithm>

#include "framework/base/elements.h"
#include "framework/runtime/buffer.h"

namespace graft::runtime {

void fill_neutral(const Memory& memory, ElementType type, ir::Accumulator accumulator, int64_t address,
                  int64_t count) {
  const double neutral = ir::accumulator_info(accumulator).neutral;
  const int64_t size = size_of(type);
  std::byte* first = memory.bytes_at(address, size);
  if (neutral == 0) {
    std::fill_n(first, count * size, std::byte{0});
  } else {
    fill_elements(type, first, count, neutral);
  }
}

int64_t Partial::copy_bytes() const { return round_up(elements * size_of(ElementType::f32), alignment); }

int64_t Partial::bytes() const {
  const int64_t total_bytes = 2 * copy_bytes();  // An f64 is as long as two f32.
  return slices_per_total > 0 ? copy_bytes() + total_bytes : copy_bytes();
}

float* Partial::copy(std::byte* workspace) const { return reinterpret_cast<float*>(workspace + offset); }

double* Partial::total(std::byte* workspace) const {
  return reinterpret_cast<double*>(workspace + offset + copy_bytes());
}

void Partial::begin(std::byte* workspace) const {
  fill_neutral({.data = copy(workspace)}, ElementType::f32, accumulator, 0, elements);
  if (slices_per_total > 0) std::fill_n(total(workspace), elements, 0.0);
}

void Partial::after_slice(std::byte* workspace, int64_t slice) const {
  if (slices_per_total > 0 && (slice + 1) % slices_per_total == 0) move_to_total(workspace);
}

void Partial::move_to_total(std::byte* workspace) const {
  float* sums = copy(workspace);
  double* totals = total(workspace);
  for (int64_t i = 0; i < elements; ++i) {
    totals[i] += sums[i];
    sums[i] = 0;
  }
}

void Partial::end(std::byte* workspace) const {
  if (slices_per_total == 0) return;
  move_to_total(workspace);
  std::copy_n(total(workspace), elements, copy(workspace));
}

void Partial::reset_target(void* target, Slice range) const {
  fill_neutral({.data = target}, ElementType::f32, accumulator, range.begin, range.count);
}

void Partial::join(const Backend& backend, std::byte* workspace, void* target, Slice range) const {
  float* const first = static_cast<float*>(target) + range.begin;
  backend.join(accumulator, {first, static_cast<size_t>(range.count)}, copy(workspace) + range.begin);
}

}  // namespace graft::runtime
