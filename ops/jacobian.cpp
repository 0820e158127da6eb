#include "ops/jacobian.h"

#include <vector>

#include "ops/concat.h"
#include "ops/detail/op_call.h"
#include "ops/reshape.h"

namespace graft {
namespace {

// Each row adds a backward pass to the code, so many more would take minutes to compile.
constexpr int64_t max_jacobian_rows = 1024;

// 1 at this place in the stored order, and else 0.
Tensor unit_like(const Tensor& model, int64_t place, Where where) {
  const Size elements = model.shape().elements();
  const auto forward = [&](const Slots& s) {
    const Index element = iterate(elements);
    s.v.viewed({elements})(element) = position(element) == place;
  };
  return make_op(model.graph(), {.name = "unit", .shape = model.shape(), .forward = forward}, where);
}

Tensor stacked_rows(const std::string& caller, const Tensor& y, const Tensor& x, Where where) {
  const Size count = y.shape().elements();
  if (!count.is_number() || count.number() < 1 || count.number() > max_jacobian_rows) {
    detail::OpCall(caller, {y, x}, where)
        .fail(text("it would have ", to_string(count), " rows, but needs a fixed number from 1 to ",
                   max_jacobian_rows, ": vjp, jvp and hvp take any size"));
  }
  const Shape row_shape{.output = {1, x.shape().elements()}};
  std::vector<Tensor> rows;
  for (int64_t row = 0; row < count.number(); ++row)
    rows.push_back(reshape(vjp(y, x, unit_like(y, row, where), where), row_shape, where));

  Shape shape;
  for (const Tensor& side : {y, x}) {
    for (const Size& size : side.sizes()) shape.output.emplace_back(size);
  }
  return reshape(concat(rows, 0, where), shape, where);
}

}  // namespace

Tensor jacobian(const Tensor& y, const Tensor& x, Where where) {
  return stacked_rows("jacobian", y, x, where);
}

Tensor hessian(const Tensor& y, const Tensor& x, Where where) {
  return stacked_rows("hessian", grad(y, x, where), x, where);
}

}  // namespace graft
