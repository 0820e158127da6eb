#include "models/layers/linear.h"

#include "ops/arithmetic.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// Shows the initializer the true fan-in of a weight that is stored the other way round.
Initializer with_rows_swapped(Initializer init) {
  return [init = std::move(init)](std::span<float> values, const Shape& shape, uint64_t key) {
    if (init) init(values, {.input = shape.output, .output = shape.input}, key);
  };
}

Tensor declare_weight(const Scope& scope, int64_t outputs, const LinearOptions& options, Where where) {
  if (options.transposed) {
    const Initializer init = with_rows_swapped(options.init);
    return scope.param("weight", {.input = {outputs}, .output = {options.inputs}}, init, where);
  }
  return scope.param("weight", {.input = {options.inputs}, .output = {outputs}}, options.init, where);
}

}  // namespace

Linear::Linear(const Scope& scope, int64_t outputs, const LinearOptions& options, Where where)
    : name_(scope.name()), is_transposed_(options.transposed) {
  OptionChecks(name_).at_least("outputs", outputs, 1).at_least("lora_rank", options.lora_rank, 0);
  weight_ = declare_weight(scope, outputs, options, where);
  if (options.bias) {
    bias_ = scope.param("bias", {.input = Row{}, .output = {outputs}}, init::constant(0), where);
  }

  const int64_t rank = options.lora_rank;
  if (rank == 0) return;
  lora_a_ = scope.param("lora_a", {.input = {options.inputs}, .output = {rank}}, init::fan_in(), where);
  lora_b_ = scope.param("lora_b", {.input = {rank}, .output = {outputs}}, init::constant(0), where);
  weight_.freeze();
  if (bias_) bias_.freeze();
}

Tensor Linear::project(const Tensor& x, Where where) const {
  if (!is_transposed_) return linear(x, weight_, bias_, where);
  const Tensor product = einsum({"...|...i; o->i => ...|...o", where}, x, weight_);
  return bias_ ? product.named(name_ + ".product") + Operand(bias_, where) : product;
}

Tensor Linear::operator()(const Tensor& x, Where where) const {
  if (!lora_a_) return project(x, where).named(name_);
  const Tensor base = project(x, where).named(name_ + ".base");
  const Tensor narrow = linear(x, lora_a_, {}, where).named(name_ + ".narrow");
  const Tensor change = linear(narrow, lora_b_, {}, where).named(name_ + ".change");
  return (base + Operand(change, where)).named(name_);
}

Code Linear::merge_adapter() const {
  if (!lora_a_) return {};
  return weight_.graph().code("merge the adapter of " + name_, [&] {
    const Index output = iterate(lora_b_.size(0));
    const Index rank = iterate(lora_a_.size(0));
    const Index input = iterate(lora_a_.size(1));
    const Place weight = is_transposed_ ? weight_.value()(input, output) : weight_.value()(output, input);
    weight += lora_b_.value()(output, rank) * lora_a_.value()(rank, input);
    lora_b_.value() = 0;
  });
}

bool is_adapter(const Tensor& parameter) {
  const std::string name = parameter.name();
  return name.ends_with("lora_a") || name.ends_with("lora_b");
}

}  // namespace graft
