// An optimizer's update can be a third of a step's code, and is the same for every size of batch.
//
//   loss = f(x[n], w);  w.grad = ...;  ok = is_finite(w.grad)          the start, planned for each n
//   when ok:  w -= 0.1 * w.grad                                        the end, planned once
//
// The cut comes before a condition. No kernel reaches across one, so the two parts get the kernels that the
// whole would, and give the same bits.

#include "framework/tensor/run/fixed_end.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "framework/tensor/detail/mentions.h"

namespace graft::detail {
namespace {

// An end starts the threads once more in each run. A shorter one is planned in a millisecond or two.
constexpr int64_t fewest_assignments_in_end = 128;

void append_without_blocks(const Steps& steps, Steps& flat) {
  for (const Step& step : steps) {
    if (const auto* block = std::get_if<BlockStep>(&step)) {
      append_without_blocks(block->body, flat);
    } else {
      flat.push_back(step);
    }
  }
}

Mentions mentions_in(const Steps& steps) {
  Mentions mentions;
  mentions.add(steps);
  return mentions;
}

std::unordered_set<TensorId> tensors_in(const Mentions& mentions) {
  std::unordered_set<TensorId> tensors(mentions.handles.begin(), mentions.handles.end());
  tensors.insert(mentions.tensors.begin(), mentions.tensors.end());
  return tensors;
}

template <class Kind>
int64_t count_of(const Steps& steps) {
  int64_t count = 0;
  for_each_of<Kind>(steps, [&](const Kind& /*step*/) { ++count; });
  return count;
}

class Splitter {
 public:
  Splitter(const GraphState& state, const Gathered& whole) : state_(state), whole_(whole) {}

  std::shared_ptr<const SplitCode> split() const {
    SplitCode parts = cut_steps();
    if (count_of<AssignPtr>(parts.end.steps) < fewest_assignments_in_end) return nullptr;
    const Mentions in_start = mentions_in(parts.start.steps);
    if (has_fixed_sizes(in_start)) return nullptr;  // It will have one plan anyway.

    const std::unordered_set<TensorId> of_start = tensors_in(in_start);
    const std::unordered_set<TensorId> of_end = tensors_in(mentions_in(parts.end.steps));
    if (scatters_into(parts.start.steps, of_end)) return nullptr;
    for (Use& use : parts.start.uses) {
      if (!of_end.contains(use.tensor)) continue;
      const bool is_handed_over = is_temporary(use) && (use.is_kept || of_start.contains(use.tensor));
      // To keep a larger one would take memory, and fix its layout.
      if (is_handed_over && !use.is_kept && !is_one_number(use.tensor)) return nullptr;
      use.is_kept |= is_handed_over;
      parts.end.uses.emplace_back(use).is_handed_over = is_handed_over;
    }
    return std::make_shared<const SplitCode>(std::move(parts));
  }

 private:
  SplitCode cut_steps() const {
    Steps steps;
    append_without_blocks(whole_.steps, steps);
    const auto is_condition = [](const Step& step) { return std::holds_alternative<WhenStep>(step); };
    const auto earliest = std::ranges::find_if(steps, is_condition);
    auto cut = steps.end();
    for (auto step = steps.end(); step != earliest && can_be_in_end({*(step - 1)}); --step) {
      if (is_condition(*(step - 1))) cut = step - 1;
    }
    return {.start = {.steps = {steps.begin(), cut}, .uses = whole_.uses, .written = whole_.written},
            .end = {.steps = {cut, steps.end()}, .written = whole_.written}};
  }

  bool can_be_in_end(const Steps& steps) const {
    if (count_of<CallStep>(steps) + count_of<DefineStep>(steps) + count_of<ExchangeStep>(steps) > 0)
      return false;
    // Such a weight may change its form, and its plans with it.
    const auto is_only_read = [&](TensorId id) {
      return state_.tensors[id].kind == TensorKind::parameter &&
             !std::ranges::binary_search(whole_.written, id);
    };
    const Mentions mentions = mentions_in(steps);
    return has_fixed_sizes(mentions) && std::ranges::none_of(tensors_in(mentions), is_only_read);
  }

  bool has_fixed_sizes(const Mentions& mentions) const {
    const auto is_fixed = [&](shape::ShapeId id) {
      return std::ranges::all_of(state_.solver.known(id).closed().sizes(), &Size::is_number);
    };
    const auto has_fixed_shape = [&](TensorId id) { return is_fixed(state_.tensors[id].shape); };
    const auto has_fixed_members = [&](shape::ConstraintId id) {
      return std::ranges::all_of(state_.solver.members(id), is_fixed);
    };
    return mentions.symbols.empty() && std::ranges::all_of(mentions.shapes, is_fixed) &&
           std::ranges::all_of(tensors_in(mentions), has_fixed_shape) &&
           std::ranges::all_of(mentions.constraints, has_fixed_members);
  }

  // The pass `marks` lets the readers of such a tensor pass over most of its rows, but only if it sees both.
  static bool scatters_into(const Steps& steps, const std::unordered_set<TensorId>& tensors) {
    bool found = false;
    for_each_assign(steps, [&](const Assign& assign) {
      for (const IndexTerms& index : assign.target.indices) {
        for (const IndexTerms::Scaled& term : index.terms)
          found |= term.lookup != nullptr && tensors.contains(assign.target.id());
      }
    });
    return found;
  }

  bool is_temporary(const Use& use) const {
    const TensorRecord& record = state_.tensors[use.tensor];
    const bool is_input = record.kind == TensorKind::input && use.field == Field::value;
    return record.stored == nullptr && !is_input;
  }

  bool is_one_number(TensorId id) const {
    return state_.solver.known(state_.tensors[id].shape).closed().elements() == 1;
  }

  const GraphState& state_;
  const Gathered& whole_;
};

}  // namespace

std::shared_ptr<const SplitCode> split_off_fixed_end(const GraphState& state, const Gathered& gathered) {
  const std::scoped_lock lock(state.solving);
  return Splitter(state, gathered).split();
}

}  // namespace graft::detail
