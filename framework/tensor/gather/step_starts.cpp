// Looks ahead in code, before it is gathered, for the requests that start training steps:
//
//   forward(metric); forward(loss); backprop(loss); forward(loss)
//                    ^ starts a step                ^ starts none, as no backprop follows

#include "framework/tensor/gather/step_starts.h"

#include <algorithm>

#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

class StepFinder {
 public:
  explicit StepFinder(const GraphState& state) : state_(state) {}

  void walk(const Steps& steps) {
    for (const Step& step : steps) std::visit([&](const auto& kind) { note(kind); }, step);
  }

  StepStarts starts;

 private:
  void note(const ForwardStep& forward) { requests_.push_back(&forward); }

  void note(const BackpropStep& backprop) {
    const TensorId loss = backprop.roots.front();
    const auto is_the_loss = [&](const ForwardStep* request) { return request->tensor == loss; };
    const auto follows_from_it = [&](const ForwardStep* request) {
      return std::ranges::binary_search(reach(state_, {request->tensor}), loss);
    };
    // Searches backwards. Requests from before the loss's last backprop have had their turn.
    const auto newest = requests_.rbegin();
    const auto end = requests_.rend() - first_unused_[loss];
    auto request = std::find_if(newest, end, is_the_loss);
    if (request == end) request = std::find_if(newest, end, follows_from_it);
    if (request != end) starts[*request].push_back(loss);
    first_unused_[loss] = std::ssize(requests_);
  }

  template <class Other>
  void note(const Other& step) {
    if constexpr (requires { step.body; }) walk(step.body);
  }

  const GraphState& state_;
  std::vector<const ForwardStep*> requests_;
  std::map<TensorId, ptrdiff_t> first_unused_;  // For each loss, a position in `requests_`.
};

}  // namespace

StepStarts find_step_starts(const GraphState& state, const Steps& code) {
  StepFinder finder(state);
  finder.walk(code);
  return std::move(finder.starts);
}

bool holds_step(const Steps& code, const StepStarts& starts) {
  if (starts.empty()) return false;
  bool holds = false;
  for_each_of<ForwardStep>(code, [&](const ForwardStep& forward) { holds |= starts.contains(&forward); });
  return holds;
}

void collect_written(const GraphState& state, const Steps& code, std::set<TensorId>& written) {
  for_each_assign(code, [&](const Assign& assign) {
    if (assign.target.field == Field::value) written.insert(assign.target.id());
  });
  // A function that is listed has been looked into, which ends a recursion.
  const auto look_into = [&](TensorId id) {
    const auto& callable = state.tensors[id].callable;
    if (written.insert(id).second && callable != nullptr && callable->body)
      collect_written(state, *callable->body, written);
  };
  for_each_of<CallStep>(code, [&](const CallStep& call) {
    look_into(call.callee);
    const Callable& callee = *state.tensors[call.callee].callable;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const TensorRecord& argument = state.tensors[call.arguments[i]];
      const bool is_only_read = callee.body && !written.contains(callee.parameters[i]);
      const bool may_lead_on = argument.is_argument || argument.callable != nullptr;
      if (!is_only_read || may_lead_on) look_into(call.arguments[i]);
    }
  });
}

}  // namespace graft::detail
