#include "framework/tensor/snapshot.h"

#include "framework/base/error.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft {
namespace {

// By their names within the scope.
std::map<std::string, Tensor> model_in(const Scope& scope) {
  const std::string prefix = scope.name("");
  std::map<std::string, Tensor> model;
  for (const Tensor& tensor : scope.graph().stored()) {
    if (tensor.saved() == Saved::with_model && tensor.name().starts_with(prefix))
      model.emplace(tensor.name().substr(prefix.size()), tensor);
  }
  return model;
}

std::string form_of(ElementType type, const std::vector<int64_t>& dims) {
  return text(to_string(type), " [", join(dims, ","), ']');
}

}  // namespace

Snapshot::Snapshot(const Scope& scope) {
  for (const auto& [name, tensor] : model_in(scope)) {
    const detail::StoredValues values = detail::stored_values(tensor);
    copies_.emplace(name, Copy{.type = tensor.type(),
                               .dims = tensor.dims(),
                               .stored_type = values.type,
                               .bytes = {values.bytes.begin(), values.bytes.end()}});
  }
  if (copies_.empty()) throw Error(text("the scope '", scope.name(), "' has no weights to copy"));
}

void Snapshot::restore(const Scope& scope) const {
  const std::map<std::string, Tensor> model = model_in(scope);
  for (const auto& [name, copy] : copies_) {
    if (!model.contains(name)) throw Error(text("there is no '", scope.name(name), "' to copy weights to"));
  }
  for (const auto& [name, tensor] : model) {
    const auto found = copies_.find(name);
    if (found == copies_.end()) throw Error(text("there are no weights to copy to '", tensor.name(), '\''));
    const Copy& copy = found->second;
    if (copy.type != tensor.type() || copy.dims != tensor.dims()) {
      throw Error(text("cannot copy ", form_of(copy.type, copy.dims), " to '", tensor.name(), "', which is ",
                       form_of(tensor.type(), tensor.dims())));
    }
  }
  for (const auto& [name, tensor] : model)
    detail::overwrite(tensor, copies_.at(name).stored_type, copies_.at(name).bytes);
}

}  // namespace graft
