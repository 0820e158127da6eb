#include "models/layers/named_activation.h"

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "ops/activation.h"

namespace graft {

std::vector<std::string> activation_names() {
  return {"gelu", "gelu_tanh", "relu", "silu", "tanh", "sigmoid", "identity"};
}

Tensor activate(const Tensor& x, const std::string& name, Where where) {
  if (name == "gelu") return gelu(x, where);
  if (name == "gelu_tanh") return gelu_tanh(x, where);
  if (name == "relu") return relu(x, where);
  if (name == "silu") return silu(x, where);
  if (name == "tanh") return tanh(x, where);
  if (name == "sigmoid") return sigmoid(x, where);
  if (name == "identity") return x;
  throw Error(text("there is no activation '", name, "': choose one of ", join(activation_names(), ", ")));
}

}  // namespace graft
