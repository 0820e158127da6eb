#include "optim/detail/loss_parameters.h"

#include <algorithm>

#include "framework/tensor/detail/reach.h"
#include "optim/detail/code_reads.h"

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

}  // namespace graft::detail
