#include "framework/schedule/convolution_cuts.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/convolution/choice.h"
#include "framework/cpu/convolution/shares.h"
#include "framework/ir/convolution.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler::cost {

using cpu::convolution::Shares;

std::optional<ConvolutionCuts> ConvolutionCuts::of(const ir::Assignment& assignment) {
  using namespace cpu::convolution;
  const std::optional<ir::Convolution> form = ir::as_convolution(assignment);
  const Method* const method = form ? choose_method(*form, assignment.engine) : nullptr;
  if (method == nullptr) return std::nullopt;
  return ConvolutionCuts(*method, sizes_of(*form, assignment.engine));
}

double ConvolutionCuts::microseconds(int64_t samples) const {
  const bool is_term = sizes_.writes_filter() && samples < sizes_.image.samples;
  return Shares(*method_, sizes_.with_samples(samples), /*count=*/1, is_term).slowest_microseconds();
}

int64_t ConvolutionCuts::full_speed_samples() const {
  constexpr int64_t full_speed_pixels = 768;
  return divide_up(full_speed_pixels, sizes_.features.height * sizes_.features.width);
}

bool ConvolutionCuts::prefers_tasks(int threads) const {
  // Their kernel comes between two others, and the images pass through memory on the way.
  constexpr double forks = 2;
  constexpr double to_hand_over = 1e-4;
  const auto elements = static_cast<double>(sizes_.image.elements() + sizes_.features.elements());
  const double around = forks * fork_microseconds + to_hand_over * elements / threads;
  return around + time_by_tasks(threads, prefers_terms(threads)) < time_by_samples(threads);
}

Tasks ConvolutionCuts::tasks(int threads) const {
  const bool are_terms = prefers_terms(threads);
  const Shares shares(*method_, sizes_, threads, are_terms);
  const auto microseconds = [shares](runtime::Slice range) {
    double total = 0;
    for (int64_t task = range.begin; task < range.begin + range.count; ++task)
      total += shares.microseconds(task);
    return total;
  };
  return {.count = threads, .microseconds = microseconds, .are_terms = are_terms};
}

double ConvolutionCuts::time_by_samples(int threads) const {
  const int64_t samples = divide_up(sizes_.image.samples, threads);
  const int64_t slice = std::min(samples, full_speed_samples());
  const double slices = static_cast<double>(samples) / static_cast<double>(slice);
  const bool has_partials = sizes_.writes_filter() && slice < sizes_.image.samples;
  return slices * microseconds(slice) + (has_partials ? time_for_partial() : 0);
}

double ConvolutionCuts::time_by_tasks(int threads, bool are_terms) const {
  return Shares(*method_, sizes_, threads, are_terms).slowest_microseconds() +
         (are_terms ? time_for_partial() : 0);
}

// A thread clears its copy of the filter, and joins as many elements as that has.
double ConvolutionCuts::time_for_partial() const { return 2 * join_microseconds(sizes_.filter_elements()); }

// A small filter has too few channels to go round.
bool ConvolutionCuts::prefers_terms(int threads) const {
  return sizes_.writes_filter() &&
         time_by_tasks(threads, /*are_terms=*/true) < time_by_tasks(threads, /*are_terms=*/false);
}

}  // namespace graft::scheduler::cost
