#include <algorithm>

#include <graft/optim/detail/code_reads.h>
#include <graft/optim/detail/loss_parameters.h>
#include <graft/tensor/detail/reach.h>

namespace graft::detail {

std::vector<Tensor> all_parameters_of(const Tensor& loss) {
  std::vector<Tensor> parameters = tensors_behind(loss);
  std::erase_if(parameters, [](const Tensor& tensor) { return tensor.kind() != TensorKind::parameter; });
  std::ranges::sort(parameters, {}, &Tensor::name);
  return parameters;
}

bool gradient_reaches(const Tensor& loss, const Tensor& tensor) {
  const std::vector<TensorId> reached = GradientNeeds(*Internals::state(loss)).behind({Internals::id(loss)});
  return std::ranges::binary_search(reached, Internals::id(tensor));
}

void require_same_parameters_at_compile(const Tensor& loss, const std::string& call) {
  std::vector<std::pair<Tensor, bool>> frozen;
  for (const Tensor& parameter : all_parameters_of(loss))
    frozen.emplace_back(parameter, parameter.is_frozen());
  loss.graph().lazy([frozen, call] {
    for (const auto& [parameter, was_frozen] : frozen) {
      if (parameter.is_frozen() == was_frozen) continue;
      throw Error(text('\'', parameter.name(), "' was ", was_frozen ? "unfrozen" : "frozen", " after ", call,
                       " wrote this code: call that again"));
    }
  });
}

}  // namespace graft::detail
