#include "ops/triangle.h"

#include "ops/detail/op_call.h"

namespace graft {
namespace {

Tensor keep_diagonals(const detail::OpCall& call, const Tensor& t,
                      const std::function<Expr(const Expr& diagonal)>& is_kept) {
  call.require_rank_from(t, 2, "[..., rows, columns]");
  const Indices element = iterate(t.sizes());
  const Index& row = element[t.rank() - 2];
  const Index& column = element.back();
  const Expr keeps = is_kept(position(column - row));
  return call.rearrange({.shape = t.shape(), .type = t.type(), .forward = [&](const Slots& s) {
                           s.v.at(element) = select(keeps, s.v1.at(element), 0);
                         }});
}

}  // namespace

Tensor tril(const Tensor& t, int diagonal, Where where) {
  return keep_diagonals({"tril", {t}, where}, t, [&](const Expr& own) { return own <= diagonal; });
}

Tensor triu(const Tensor& t, int diagonal, Where where) {
  return keep_diagonals({"triu", {t}, where}, t, [&](const Expr& own) { return own >= diagonal; });
}

}  // namespace graft
