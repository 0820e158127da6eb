#include "models/layers/embedding.h"

#include "ops/gather.h"
#include "optim/option_checks.h"

namespace graft {

Embedding::Embedding(const Scope& scope, int64_t count, int64_t width, Initializer init, Where where)
    : name_(scope.name()) {
  OptionChecks(name_).at_least("count", count, 1).at_least("width", width, 1);
  weight_ = scope.param("weight", {.input = {width}, .output = {count}}, std::move(init), where);
}

Tensor Embedding::operator()(const Tensor& ids, Where where) const {
  return embedding(weight_, ids, where).named(name_);
}

}  // namespace graft
