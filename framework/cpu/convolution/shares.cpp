#include "framework/cpu/convolution/shares.h"

#include <algorithm>

#include "framework/base/rounding.h"

namespace graft::cpu::convolution {

Shares::Shares(const Method& method, const Operands& sizes, int64_t count, bool are_terms)
    : method_(&method), sizes_(sizes), are_terms_(are_terms) {
  const auto units = [](const Images& images) {
    return std::max<int64_t>(images.channels / channel_unit, 1);
  };
  const int64_t bands = sizes.image.samples * bands_in_sample();
  const int64_t most_output_parts = are_terms ? 1 : std::min(units(sizes.outputs()), count);
  const bool cuts_inputs = sizes.writes_filter() && !are_terms;

  Grid best;
  double quickest = slowest_microseconds();
  for (int64_t outputs = 1; outputs <= most_output_parts; ++outputs) {
    grid_ = {.outputs = outputs};
    if (cuts_inputs) {
      grid_.inputs = std::min(count / outputs, units(sizes.inputs()));
    } else {
      grid_.rows = std::min(count / outputs, bands);
    }
    if (const double time = slowest_microseconds(); time < quickest) {
      best = grid_;
      quickest = time;
    }
  }
  grid_ = best;
}

int64_t Shares::bands_in_sample() const { return divide_up(sizes_.outputs().height, method_->band_rows); }

Share Shares::operator[](int64_t index) const {
  if (index >= grid_.size()) return {};
  const auto channels = [](const Images& images, int64_t part, int64_t parts) {
    if (parts == 1) return Range{.count = images.channels};
    return Range{.count = images.channels}.part(part, parts, channel_unit);
  };
  const auto rows_above = [&](int64_t band) {
    return band / bands_in_sample() * sizes_.outputs().height + band % bands_in_sample() * method_->band_rows;
  };
  const Range all_bands{.count = sizes_.image.samples * bands_in_sample()};
  const Range bands = all_bands.part(index / grid_.inputs / grid_.outputs, grid_.rows);
  return {
      .rows = {.begin = rows_above(bands.begin), .count = rows_above(bands.end()) - rows_above(bands.begin)},
      .outputs = channels(sizes_.outputs(), index / grid_.inputs % grid_.outputs, grid_.outputs),
      .inputs = channels(sizes_.inputs(), index % grid_.inputs, grid_.inputs)};
}

double Shares::microseconds(int64_t index) const {
  // Measured, for each element of a term that is added to a total.
  constexpr double to_add_term = 2e-4;
  const Share share = (*this)[index];
  if (share.is_empty()) return 0;
  const double to_add = are_terms_ ? to_add_term * static_cast<double>(sizes_.filter_elements()) : 0;
  return method_->microseconds(sizes_, share) + to_add;
}

// The first share has the most whole units of each range, and the last one has what is left over.
double Shares::slowest_microseconds() const {
  return std::max(microseconds(0), microseconds(grid_.size() - 1));
}

}  // namespace graft::cpu::convolution
