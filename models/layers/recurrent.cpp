#include "models/layers/recurrent.h"

#include <cmath>
#include <utility>

#include "framework/tensor/scan.h"
#include "models/layers/padding.h"
#include "ops/detail/checked_values.h"
#include "ops/ops.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

constexpr int time_axis = 1;

// A weight has `hidden` rows for each gate, the candidate included.
constexpr int64_t lstm_gates = 4;
constexpr int64_t gru_gates = 3;

// A sample that has ended keeps its state, and its output is zero.
ScanResult skip_padding(const ScanStep& step, const Tensor& lengths, std::vector<Tensor> next) {
  const Tensor is_running = step.index < lengths;
  const Tensor output = where(is_running, next[0], 0);
  for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_running, next[i], step.carries[i]);
  return {.carries = std::move(next), .outputs = {output}};
}

std::string suffix_of(const RecurrentOptions& options) {
  if (options.layer == 0 && !options.reversed) return "";
  return text("_l", options.layer, options.reversed ? "_reverse" : "");
}

void check_sequences(const OptionChecks& checks, const Tensor& x, const Tensor& lengths) {
  if (x.rank() != 3) {
    checks.fail(text('\'', x.name(), "' must be [n, length, inputs], not ", to_string(x.shape())));
  }
  if (lengths && lengths.sizes() != Sizes{x.size(0)}) {
    checks.fail(text("the lengths '", lengths.name(), "' must be [", to_string(x.size(0)), "], not ",
                     to_string(lengths.shape())));
  }
}

}  // namespace

Recurrent::Recurrent(RecurrentCell cell, const Scope& scope, int64_t hidden, const RecurrentOptions& options,
                     Where where)
    : cell_(cell), name_(scope.name() + suffix_of(options)), hidden_(hidden), is_reversed_(options.reversed) {
  OptionChecks(name_).at_least("hidden", hidden, 1).at_least("layer", options.layer, 0);
  const int64_t gates = cell == RecurrentCell::lstm ? lstm_gates : gru_gates;
  const double bound = 1 / std::sqrt(static_cast<double>(hidden));
  const auto declare = [&](const std::string& name, const Row& input) {
    return scope.param(name + suffix_of(options), {.input = input, .output = {gates * hidden}},
                       init::uniform(-bound, bound), where);
  };
  weight_ih_ = declare("weight_ih", {options.inputs});
  weight_hh_ = declare("weight_hh", {hidden});
  bias_ih_ = declare("bias_ih", {});
  bias_hh_ = declare("bias_hh", {});
}

Recurrence Recurrent::operator()(const Tensor& x, const Tensor& lengths, std::vector<Tensor> initial,
                                 Where where) const {
  const OptionChecks checks(text(name_, " (", to_string(where), ')'));
  check_sequences(checks, x, lengths);

  const Shape output_shape = x.shape().replaced(-1, {hidden_});
  const Shape state_shape = output_shape.replaced(time_axis, {});
  if (initial.empty()) initial.assign(state_count(), zeros(x.graph(), state_shape, where));
  if (initial.size() != state_count()) {
    checks.fail(text("the initial state must be ", state_count(), " tensors, not ", initial.size()));
  }
  for (Tensor& part : initial) part = reshape(part, state_shape, where);

  Tensor inputs = x;
  Tensor ends;  // The lengths as [n, 1], to broadcast over the state.
  if (lengths) {
    const Tensor checked =
        detail::checked_lengths({name_, {lengths}, where}, "the lengths", lengths, x.size(time_axis));
    inputs = with_harmless_padding(x, checked, {}, where);
    ends = reshape(checked, state_shape.replaced(-1, {1}), where);
  }

  const auto body = [&](const ScanStep& step) {
    const Tensor& from_input = step.slices[0];
    const std::vector<Tensor> next = cell_ == RecurrentCell::lstm ? lstm_step(from_input, step.carries)
                                                                  : gru_step(from_input, step.carries);
    return ends ? skip_padding(step, ends, next) : ScanResult{.carries = next, .outputs = {next[0]}};
  };
  const Tensor projected = project_inputs(inputs, where);
  const ScanResult result =
      scan(initial, {projected}, body, {.axis = time_axis, .reversed = is_reversed_}, where);
  return {.outputs = reshape(result.outputs[0], output_shape, where).named(name_),
          .last = result.carries[0].named(name_ + ".last"),
          .state = result.carries};
}

// One big product for all steps. An LSTM only ever adds its two biases, so the second comes along.
Tensor Recurrent::project_inputs(const Tensor& x, Where where) const {
  const Tensor bias = cell_ == RecurrentCell::lstm ? (bias_ih_ + bias_hh_).named(name_ + ".bias") : bias_ih_;
  return linear(x, weight_ih_, bias, where).named(name_ + ".from_input");
}

// `admit`, `keep` and `show` are the input, forget and output gates.
std::vector<Tensor> Recurrent::lstm_step(const Tensor& from_input, const std::vector<Tensor>& state) const {
  const Tensor& old_hidden = state[0];
  const Tensor& old_cell = state[1];
  const Tensor from_state = linear(old_hidden, weight_hh_).named(name_ + ".from_state");
  const std::vector<Tensor> gates = chunk((from_input + from_state).named(name_ + ".gates"), lstm_gates);
  const Tensor admit = sigmoid(gates[0]).named(name_ + ".admit");
  const Tensor keep = sigmoid(gates[1]).named(name_ + ".keep");
  const Tensor candidate = tanh(gates[2]).named(name_ + ".candidate");
  const Tensor show = sigmoid(gates[3]).named(name_ + ".show");
  const Tensor admitted = admit * candidate;
  const Tensor kept = keep * old_cell;
  const Tensor cell = (kept + admitted).named(name_ + ".cell");
  const Tensor hidden = (show * tanh(cell)).named(name_ + ".hidden");
  return {hidden, cell};
}

// `recall` and `keep` are the reset and update gates.
std::vector<Tensor> Recurrent::gru_step(const Tensor& from_input, const std::vector<Tensor>& state) const {
  const Tensor& old_hidden = state[0];
  const std::vector<Tensor> fresh = chunk(from_input, gru_gates);
  const Tensor from_state = linear(old_hidden, weight_hh_, bias_hh_).named(name_ + ".from_state");
  const std::vector<Tensor> recalled = chunk(from_state, gru_gates);
  const Tensor recall = sigmoid(fresh[0] + recalled[0]).named(name_ + ".recall");
  const Tensor keep = sigmoid(fresh[1] + recalled[1]).named(name_ + ".keep");
  const Tensor candidate = tanh(fresh[2] + recall * recalled[2]).named(name_ + ".candidate");
  const Tensor hidden = (candidate + keep * (old_hidden - candidate)).named(name_ + ".hidden");
  return {hidden};
}

}  // namespace graft
