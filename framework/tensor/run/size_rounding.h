#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "framework/tensor/run/lower.h"

namespace graft::detail {

/// Sizes for which a padded plan is made. See compile/mask_padding.cpp.
struct RoundedSizes {
  /// A value for each symbol. Only those in `symbols` were rounded up.
  SizeValues values;
  /// No two have the same value, and no other size of the code has one of theirs. So in the lowered code, an
  /// extent tells whether it is padded.
  std::set<std::string> symbols;
  /// What the code must be told in each run: these symbols, and each size that it uses as a number, such as
  /// the divisor of a mean.
  Sizes told;
};

/// Decides which of a routine's sizes are rounded up, so that one plan serves many batches.
///
/// A graph network's counts of nodes and edges differ in every batch, and its step is often quicker than its
/// compile. Such a routine shows by looking rows up along an axis whose size is a symbol. The decision goes
/// by the code and the sizes alone, and never by earlier runs, so equal runs give equal bits.
class SizeRounding {
 public:
  SizeRounding(const GraphState& state, const Gathered& gathered);

  /// Nothing if these sizes are to have a plan of their own.
  std::optional<RoundedSizes> round(const SizeValues& sizes) const;
  /// Padded code if the sizes are rounded and the code allows that, and else the code for just these sizes.
  Lowered lower(const SizeValues& sizes) const;

 private:
  void add_steps(const Steps& steps);
  void add_assign(const Assign& assign);
  void add_ref(const Ref& ref);
  void add_indices(const std::vector<IndexTerms>& indices);
  void add_axes(const Sizes& axes);
  void add_extent(const Size& size);
  void keep_exact(const Size& size);
  Sizes axes_of(const Ref& ref) const;

  bool can_round(const Size& size) const;
  std::optional<Lowered> lower_padded(const RoundedSizes& rounded) const;
  bool is_cheap(const SizeValues& sizes, const SizeValues& rounded) const;

  const GraphState& state_;
  const Gathered& gathered_;
  /// Calls and exchanges take nodes whole, with their padding, and a loop would clear that in each round.
  bool is_too_involved_ = false;
  /// The symbols that the code computes with, so that padding would change its meaning.
  std::set<std::string> exact_;
  /// Each of these lists has no repeats.
  Sizes extents_;
  Sizes looked_up_;
  Sizes used_as_numbers_;
  std::vector<Sizes> tensors_;  ///< Their axes.
};

}  // namespace graft::detail
