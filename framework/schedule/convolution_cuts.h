#pragma once

#include <cstdint>
#include <optional>

#include "framework/cpu/convolution/method.h"
#include "framework/ir/code.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {

/// A pass of a convolution that runs by one of Graft's own methods, and the ways to cut it.
///
/// Slices of samples keep it fused with the loops around it. Where the samples are too few for the threads,
/// or the filter is too large to go through for each slice, tasks cut the images' rows and channels instead.
class ConvolutionCuts {
 public:
  /// Nothing for any other assignment, and for a pass that is left to oneDNN.
  static std::optional<ConvolutionCuts> of(const ir::Assignment& assignment);

  /// One core's time for a slice.
  double microseconds(int64_t samples) const;
  /// Thinner slices spend much of their time on copying or transforming the filter.
  int64_t full_speed_samples() const;

  bool prefers_tasks(int threads) const;
  Tasks tasks(int threads) const;

 private:
  ConvolutionCuts(const cpu::convolution::Method& method, const cpu::convolution::Operands& sizes)
      : method_(&method), sizes_(sizes) {}

  // The busiest thread's time, in each of the ways.
  double time_by_samples(int threads) const;
  double time_by_tasks(int threads, bool are_terms) const;
  double time_for_partial() const;
  bool prefers_terms(int threads) const;

  const cpu::convolution::Method* method_;
  cpu::convolution::Operands sizes_;
};

}  // namespace graft::scheduler::cost
