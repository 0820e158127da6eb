#include "framework/tensor/gather/gradient_ledger.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

// Frozen ones too.
std::vector<TensorId> parameters_behind(const GraphState& state, TensorId loss) {
  std::vector<TensorId> behind =
      reach(state, {loss}, [&](TensorId id) { return state.tensors[id].has_grad; });
  std::erase_if(behind, [&](TensorId id) { return state.tensors[id].kind != TensorKind::parameter; });
  return behind;
}

}  // namespace

void note_written_for(const Tensor& loss, const std::string& writer, const std::vector<Tensor>& updated) {
  const auto state = Internals::state(loss);
  ExpectationStep step{.loss = Internals::id(loss), .writer = writer};
  step.not_frozen = parameters_behind(*state, step.loss);
  std::erase_if(step.not_frozen, [&](TensorId id) { return state->tensors[id].stored->is_frozen; });
  for (const Tensor& parameter : updated) step.updated.push_back(state->id_of(parameter));
  state->recording().steps.emplace_back(std::move(step));
}

void require_same_frozen(const GraphState& state, const std::vector<FrozenFlag>& flags) {
  for (const auto [parameter, was_frozen] : flags) {
    if (state.tensors[parameter].stored->is_frozen == was_frozen) continue;
    throw Error(text(state.describe(parameter), " was ", was_frozen ? "unfrozen" : "frozen",
                     " after this routine was compiled: compile it again. To train a part of the model in ",
                     "each of several routines, give each optimizer its part with `only`"));
  }
}

void GradientLedger::zeroed(TensorId parameter, TensorId loss) {
  Account& account = accounts_[parameter];
  for (const TensorId other : account.unused) {
    if (other != loss) account.wiped_by[other] = loss;
  }
  account.unused.clear();
}

void GradientLedger::added(TensorId parameter, TensorId loss) {
  accounts_[parameter].unused.insert(loss);
  accounts_[parameter].wiped_by.erase(loss);
  accounts_[parameter].read.erase(loss);
}

void GradientLedger::read(TensorId parameter) {
  Account& account = accounts_[parameter];
  account.read.insert(account.unused.begin(), account.unused.end());
}

void GradientLedger::rewritten(TensorId parameter) {
  Account& account = accounts_[parameter];
  for (const TensorId loss : account.read) account.wiped_by.erase(loss);
}

void GradientLedger::expected(const ExpectationStep& step) {
  const TensorId loss = step.loss;
  watch_frozen(loss);
  for (const TensorId parameter : parameters_behind(state_, loss)) {
    const bool was_frozen = !std::ranges::binary_search(step.not_frozen, parameter);
    if (state_.tensors[parameter].stored->is_frozen == was_frozen) continue;
    throw Error(text('\'', state_.name_of(parameter), "' was ", was_frozen ? "unfrozen" : "frozen", " after ",
                     step.writer, " wrote this code: call that again"));
  }
  for (const TensorId parameter : step.updated) {
    Account& account = accounts_[parameter];
    if (const auto wiper = account.wiped_by.find(loss); wiper != account.wiped_by.end()) {
      throw Error(text("the optimizer of ", state_.describe(loss), " would update ",
                       state_.describe(parameter), " with the gradient of ", state_.describe(wiper->second),
                       ", which has replaced its own: put each update right after its loss's grad_update"));
    }
    account.unused.erase(loss);
  }
}

void GradientLedger::watch_frozen(TensorId loss) {
  for (const TensorId parameter : parameters_behind(state_, loss)) watched_.insert(parameter);
}

std::vector<FrozenFlag> GradientLedger::frozen() const {
  std::vector<FrozenFlag> flags;
  for (const TensorId id : watched_)
    flags.push_back({.parameter = id, .is_frozen = state_.tensors[id].stored->is_frozen});
  return flags;
}

}  // namespace graft::detail
