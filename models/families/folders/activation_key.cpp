#include "models/families/folders/activation_key.h"

namespace graft {

std::string activation_in(ModelConfig& config, const std::string& key) {
  std::string name = config.one_of(key, {"gelu", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "relu", "silu",
                                         "swish", "tanh", "sigmoid", "linear"});
  if (name.starts_with("gelu_")) return "gelu_tanh";
  if (name == "swish") return "silu";
  if (name == "linear") return "identity";
  return name;
}

std::string hidden_act_for(const std::string& activation) {
  if (activation == "identity") return "linear";
  return activation == "gelu_tanh" ? "gelu_new" : activation;
}

}  // namespace graft
