#include "optim/detail/identity.h"

#include <algorithm>
#include <array>

#include "framework/base/random.h"
#include "framework/io/training_state.h"
#include "optim/detail/code_reads.h"

namespace graft::detail {
namespace {

// The hash's top 31 bits, so that it is not negative.
int32_t checksum(const std::string& words) {
  constexpr unsigned dropped_bits = 64 - 31;
  return static_cast<int32_t>(stream_key(0, words) >> dropped_bits);
}

// The names of all behind it.
std::string outline_of(const Tensor& loss) {
  std::vector<std::string> names;
  for (const Tensor& tensor : tensors_behind(loss)) names.push_back(tensor.name());
  std::ranges::sort(names);
  return join(names, " ");
}

}  // namespace

void declare_identity(const Scope& scope, const std::vector<Tensor>& parameters, const Tensor& loss,
                      const std::string& settings) {
  const std::string trained = parameters_text(parameters);
  const std::string task = trained + outline_of(loss);
  const std::array checksums{checksum(trained), checksum(task), checksum(task + settings)};
  const Tensor identity = scope.state(identity_name, {.output = {checksums.size()}},
                                      {.type = ElementType::i32, .saved = Saved::with_training});
  std::ranges::copy(checksums, identity.integers().begin());
}

std::string parameters_text(const std::vector<Tensor>& parameters) {
  const std::string names = join(parameters, " ", [](const Tensor& parameter) { return parameter.name(); });
  return text(parameters.size(), " parameters with the checksum ", checksum(names));
}

}  // namespace graft::detail
