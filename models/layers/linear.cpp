#include "models/layers/linear.h"

#include <utility>

#include "ops/arithmetic.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// The lists of this thread's calls of `linear_layers_made_by` that are under way.
thread_local std::vector<std::vector<Linear>*> open_lists;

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
    : name_(scope.name()), inputs_(options.inputs), outputs_(outputs), is_transposed_(options.transposed) {
  OptionChecks(name_).at_least("outputs", outputs, 1).at_least("lora_rank", options.lora_rank, 0);
  weight_ = declare_weight(scope, outputs, options, where);
  if (options.bias) {
    bias_ = scope.param("bias", {.input = Row{}, .output = {outputs}}, init::constant(0), where);
  }
  if (options.lora_rank > 0) add_adapter(options.lora_rank, options.lora_alpha, where);
  for (std::vector<Linear>* list : open_lists) list->push_back(*this);
}

void Linear::add_adapter(int64_t rank, double alpha, Where where) const {
  const OptionChecks checks(name_);
  checks.at_least("lora_rank", rank, 1).at_least("lora_alpha", alpha, 0);
  if (adapter() == nullptr) {
    const Scope scope = weight_.graph().scope() / name_;
    // As in PEFT, "lora_a" is uniform within 1 / sqrt(inputs) of zero.
    adapter_->a = scope.param("lora_a", {.input = {inputs_}, .output = {rank}}, init::fan_in(), where);
    adapter_->b = scope.param("lora_b", {.input = {rank}, .output = {outputs_}}, init::constant(0), where);
    adapter_->rank = rank;
  }
  if (adapter_->rank != rank) checks.fail(text("it has an adapter already, of rank ", adapter_->rank));
  adapter_->alpha = alpha == 0 ? static_cast<double>(rank) : alpha;
  weight_.freeze();
  if (bias_) bias_.freeze();
}

Tensor Linear::project(const Tensor& x, Where where) const {
  if (!is_transposed_) return linear(x, weight_, bias_, where);
  const Tensor product = einsum({"...|...i; o->i => ...|...o", where}, x, weight_);
  return bias_ ? product.named(name_ + ".product") + Operand(bias_, where) : product;
}

Tensor Linear::operator()(const Tensor& x, Where where) const {
  if (adapter() == nullptr) return project(x, where).named(name_);
  const Tensor base = project(x, where).named(name_ + ".base");
  Tensor narrow = linear(x, adapter_->a, {}, where).named(name_ + ".narrow");
  // Here, the fewest numbers are scaled.
  if (adapter_->scale() != 1) narrow = (adapter_->scale() * Operand(narrow, where)).named(name_ + ".scaled");
  const Tensor change = linear(narrow, adapter_->b, {}, where).named(name_ + ".change");
  return (base + Operand(change, where)).named(name_);
}

Code Linear::merge_adapter() const {
  if (adapter() == nullptr) return {};
  adapter_->was_merged = true;
  const Tensor& a = adapter_->a;
  const Tensor& b = adapter_->b;
  return weight_.graph().code("merge the adapter of " + name_, [&] {
    const Index output = iterate(b.size(0));
    const Index rank = iterate(a.size(0));
    const Index input = iterate(a.size(1));
    const Place weight = is_transposed_ ? weight_.value()(input, output) : weight_.value()(output, input);
    if (adapter_->scale() != 1) b.value() = adapter_->scale() * b.value();
    weight += b.value()(output, rank) * a.value()(rank, input);
    b.value() = 0;
  });
}

bool is_adapter(const Tensor& parameter) {
  const std::string name = parameter.name();
  return name.ends_with("lora_a") || name.ends_with("lora_b");
}

std::vector<Linear> linear_layers_made_by(const std::function<void()>& build) {
  std::vector<Linear> layers;
  open_lists.push_back(&layers);
  try {
    build();
  } catch (...) {
    open_lists.pop_back();
    throw;
  }
  open_lists.pop_back();
  return layers;
}

}  // namespace graft
