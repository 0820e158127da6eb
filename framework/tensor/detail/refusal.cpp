#include "framework/tensor/detail/refusal.h"

#include <utility>

namespace graft::detail {
namespace {

struct Refusal {
  std::string message;
  [[noreturn]] void operator()() const { throw Error(message); }
};

}  // namespace

Step refusal_step(const GraphState& state, std::string message) {
  return LazyStep{std::make_shared<LazyStep::Builder>(
      LazyStep::Builder{.body = Refusal{std::move(message)}, .scope = state.current_scope()})};
}

const std::string* refusal_in(const Step& step) {
  const auto* lazy = std::get_if<LazyStep>(&step);
  const Refusal* refusal = lazy != nullptr ? lazy->builder->body.target<Refusal>() : nullptr;
  return refusal != nullptr ? &refusal->message : nullptr;
}

}  // namespace graft::detail
