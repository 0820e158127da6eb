#include "framework/tensor/run/size_rounding.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/rounding.h"
#include "framework/compile/passes.h"
#include "framework/compile/rows/mask_padding.h"
#include "framework/ir/integers.h"

namespace graft::detail {
namespace {

// A size is rounded up by a quarter at most, and a tenth on average. With finer steps, two sizes that vary
// freely would need hundreds of plans.
constexpr int64_t steps_per_doubling = 4;
constexpr int64_t shortest_step = 16;
// With a larger tensor, a run takes longer than a compile. An input would also be copied whole in each run,
// however few of its rows are looked up.
constexpr double most_elements = 1 << 20;
// A few rows grow to many times their number, which is cheap only if they are short.
constexpr double most_growth = 4.0 / 3;
constexpr double negligible_padding = 1 << 14;

// It leaves at least one row of padding, to which the padding of other axes can be scattered.
int64_t rounded_up(int64_t size) {
  const auto power_of_two = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)));
  return round_up(size + 1, std::max(power_of_two / steps_per_doubling, shortest_step));
}

double elements_of(const Sizes& axes, const SizeValues& sizes) {
  double elements = 1;
  for (const Size& size : axes) elements *= static_cast<double>(size.evaluate(sizes));
  return elements;
}

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

bool has_values(const Size& size, const SizeValues& sizes) {
  return std::ranges::all_of(size.symbols(), [&](const std::string& name) { return sizes.contains(name); });
}

// Most routines do not, and this is all that they pay.
bool looks_up_along_a_symbol(const Steps& steps) {
  bool found = false;
  const auto look_at = [&](const Ref& ref) {
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      for (const IndexTerms::Scaled& term : ref.indices[axis].terms)
        found |= term.lookup != nullptr && !ref.indexed[axis].is_number();
    }
  };
  for_each_assign(steps, [&](const Assign& assign) {
    look_at(assign.target);
    for_each_read(assign, look_at);
  });
  return found;
}

}  // namespace

SizeRounding::SizeRounding(const GraphState& state, const Gathered& gathered)
    : state_(state), gathered_(gathered) {
  if (!looks_up_along_a_symbol(gathered.steps)) return;
  const std::scoped_lock lock(state.solving);
  for (const Use& use : gathered.uses) {
    const TensorRecord& record = state.tensors[use.tensor];
    const Sizes axes = state.solver.known(record.shape).closed().sizes();
    add_once(tensors_, axes);
    add_axes(axes);
    for (const Requirement& requirement : record.requirements) {
      if (requirement.left == requirement.right) continue;
      keep_exact(requirement.left);
      keep_exact(requirement.right);
    }
  }
  add_steps(gathered.steps);
}

void SizeRounding::add_steps(const Steps& steps) {
  for_each_assign(steps, [&](const Assign& assign) { add_assign(assign); });
  for_each_of<LoopStep>(steps, [&](const LoopStep&) { is_too_involved_ = true; });
  for_each_of<CallStep>(steps, [&](const CallStep&) { is_too_involved_ = true; });
  for_each_of<ExchangeStep>(steps, [&](const ExchangeStep&) { is_too_involved_ = true; });
}

void SizeRounding::add_assign(const Assign& assign) {
  for (const IteratorPtr& iterator : assign.iterators) add_extent(iterator->extent);
  add_ref(assign.target);
  for_each_read(assign, [&](const Ref& ref) { add_ref(ref); });
  for_each_leaf(*assign.value, [&](const Term& leaf) {
    if (leaf.size && !leaf.size->is_number()) add_once(used_as_numbers_, *leaf.size);
    add_indices(leaf.indices);
    if (leaf.op != ir::Op::random) return;
    // Random numbers go by an element's position, which only padding after the last row leaves as it is.
    add_ref(*leaf.ref);
    const Sizes axes = axes_of(*leaf.ref);
    for (size_t axis = 1; axis < axes.size(); ++axis) keep_exact(axes[axis]);
  });
}

Sizes SizeRounding::axes_of(const Ref& ref) const {
  Sizes axes = ref.indexed;
  for (const Size& size : state_.solver.known(ref.rest).closed().sizes()) axes.push_back(size);
  return axes;
}

void SizeRounding::add_ref(const Ref& ref) {
  add_axes(axes_of(ref));
  add_indices(ref.indices);
  for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
    for (const IndexTerms::Scaled& term : ref.indices[axis].terms) {
      if (term.lookup != nullptr) add_once(looked_up_, ref.indexed[axis]);
    }
  }
}

void SizeRounding::add_indices(const std::vector<IndexTerms>& indices) {
  for (const IndexTerms& index : indices) {
    keep_exact(index.offset);
    for (const IndexTerms::Scaled& term : index.terms) keep_exact(term.scale);
  }
}

// An array is padded along one axis at most.
void SizeRounding::add_axes(const Sizes& axes) {
  const bool has_several = std::ranges::count(axes, false, &Size::is_number) > 1;
  for (const Size& size : axes) {
    add_extent(size);
    if (has_several) keep_exact(size);
  }
}

void SizeRounding::add_extent(const Size& size) {
  add_once(extents_, size);
  if (!size.is_number() && size != Size::symbol(size.symbols().front())) keep_exact(size);
}

void SizeRounding::keep_exact(const Size& size) {
  if (size.is_number()) return;
  for (const std::string& name : size.symbols()) exact_.insert(name);
}

bool SizeRounding::can_round(const Size& size) const {
  return !size.is_number() && !exact_.contains(size.symbols().front());
}

bool SizeRounding::is_cheap(const SizeValues& sizes, const SizeValues& rounded) const {
  return std::ranges::all_of(tensors_, [&](const Sizes& axes) {
    const double real = elements_of(axes, sizes);
    const double padded = elements_of(axes, rounded);
    if (padded == real) return true;
    return real <= most_elements && padded <= std::max(real * most_growth, real + negligible_padding);
  });
}

std::optional<RoundedSizes> SizeRounding::round(const SizeValues& sizes) const {
  const auto is_bound = [&](const Size& size) { return has_values(size, sizes); };
  if (is_too_involved_ || std::ranges::none_of(looked_up_, [&](const Size& size) { return can_round(size); }))
    return std::nullopt;
  if (!std::ranges::all_of(extents_, is_bound) || !std::ranges::all_of(used_as_numbers_, is_bound))
    return std::nullopt;

  // A size that happens to equal a fixed one may be meant to: both sides of `x + y` then fit.
  std::set<int64_t> fixed{0, 1};
  for (const Size& size : extents_) {
    if (!can_round(size)) fixed.insert(size.evaluate(sizes));
  }
  RoundedSizes rounded{.values = sizes};
  std::set<int64_t> taken = fixed;
  for (const Size& size : extents_) {
    if (!can_round(size) || fixed.contains(size.evaluate(sizes))) continue;
    int64_t value = rounded_up(size.evaluate(sizes));
    while (!taken.insert(value).second) value += shortest_step;
    rounded.values[to_string(size)] = value;
    rounded.symbols.insert(to_string(size));
    rounded.told.push_back(size);
  }
  if (rounded.symbols.empty() || !is_cheap(sizes, rounded.values)) return std::nullopt;

  for (const Size& size : used_as_numbers_) add_once(rounded.told, size);
  const auto can_be_told = [&](const Size& size) {
    return ir::fits_integer(static_cast<double>(size.evaluate(sizes)));
  };
  if (!std::ranges::all_of(rounded.told, can_be_told)) return std::nullopt;
  return rounded;
}

std::optional<Lowered> SizeRounding::lower_padded(const RoundedSizes& rounded) const {
  Lowered lowered;
  try {
    const std::scoped_lock lock(state_.solving);
    lowered = detail::lower(state_, gathered_, rounded.values, rounded.told);
    compile::flatten(lowered.program);
  } catch (const Error&) {
    // The real sizes may fit each other where the rounded ones do not. If not, the error should name them.
    return std::nullopt;
  }
  lowered.padded_sizes = rounded.values;
  for (const auto& [size, node] : lowered.told_sizes) {
    if (rounded.symbols.contains(to_string(size))) lowered.real_counts[size.evaluate(rounded.values)] = node;
  }
  if (!compile::mask_padding(lowered.program, lowered.real_counts)) return std::nullopt;
  return lowered;
}

Lowered SizeRounding::lower(const SizeValues& sizes) const {
  const std::optional<RoundedSizes> rounded = round(sizes);
  std::optional<Lowered> padded = rounded ? lower_padded(*rounded) : std::nullopt;
  return padded ? std::move(*padded) : detail::lower(state_, gathered_, sizes);
}

}  // namespace graft::detail
