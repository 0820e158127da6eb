#include "framework/tensor/grad.h"

#include <algorithm>
#include <string>

#include "framework/base/error.h"
#include "framework/tensor/detail/keep_samples_apart.h"
#include "framework/tensor/detail/pull_back.h"
#include "framework/tensor/detail/reach.h"

namespace graft {
namespace {

using namespace detail;
using TensorList = std::vector<Tensor>;

// One call of a function in grad.h.
class Differentiation {
 public:
  Differentiation(std::string caller, const Tensor& y, const TensorList& xs, Where where)
      : caller_(std::move(caller)), state_(Internals::state(y)), where_(where) {
    if (!state_->is_differentiable())
      fail("tensors that are made in assignment code have no gradients: call it before that code");
    const std::vector<TensorId> behind = reach(*state_, {Internals::id(y)});
    for (const Tensor& x : xs) {
      if (!std::ranges::binary_search(behind, state_->id_of(x))) {
        fail(text(describe(y), " is not computed from ", describe(x),
                  " by operators, and no gradient flows through assignments"));
      }
      if (!has_gradient(x))
        fail(describe(x) +
             " has no gradient: compute y from with_gradient(x), or give the input GradSpec::require");
    }
    if (holds_integers(y.type())) fail(describe(y) + " holds integers, which have no gradient");
    if (!has_gradient(y))
      fail(describe(y) + " has no gradient, as after stop_gradient or in assignment code");
  }

  TensorList gradients(const Tensor& y, const TensorList& xs) const {
    if (y.shape().elements() != 1) {
      fail(text(describe(y), " has the shape ", to_string(y.shape()),
                ", but must have one element: take its sum, or use vjp or jacobian"));
    }
    return pull_back({y}, {ones_like(y, GradSpec::prohibit)}, xs);
  }

  TensorList gradients_per_sample(const Tensor& losses, const TensorList& xs) const {
    if (losses.rank() != 1) {
      fail(text(describe(losses), " has the shape ", to_string(losses.shape()),
                ", but must have one axis, with a loss for each sample"));
    }
    const Tensor seed = ones_like(losses, GradSpec::prohibit);
    TensorList sums = pull_back({losses}, {seed}, xs);
    const Size samples = losses.size(0);
    if (samples != 0 && samples != 1)
      return keep_samples_apart(*state_, seed, sums, text(caller_, " (", to_string(where_), ')'));
    // Any axis of size 1 could be that of a single sample, whose gradient is the batch's.
    const auto forward = [](const Slots& s) { s.v = s.v1; };
    for (Tensor& sum : sums) {
      Shape shape = sum.shape();
      shape.batch.insert(shape.batch.begin(), samples);
      sum = make_op({.name = caller_, .operands = {sum}, .shape = shape, .forward = forward}, where_);
    }
    return sums;
  }

  // The gradients of the xs, if those of the ys are the vs.
  TensorList pull_back(const TensorList& ys, const TensorList& vs, const TensorList& xs) const {
    if (vs.size() != ys.size()) fail(text("it has ", vs.size(), " vectors for ", ys.size(), " tensors"));
    GradientTensors gradients(*state_, where_);
    for (size_t i = 0; i < ys.size(); ++i) {
      require_sizes_of(ys[i], vs[i]);
      gradients.add(Internals::id(ys[i]), vs[i]);
    }
    std::vector<TensorId> sources;
    for (const Tensor& x : xs) sources.push_back(Internals::id(x));
    gradients.pull_back(sources);

    TensorList results;
    for (const Tensor& x : xs) results.push_back(result_for(x, gradients.find(Internals::id(x)), ys));
    return results;
  }

  Tensor ones_like(const Tensor& model, GradSpec grad) const {
    return make_op(
        model.graph(),
        {.name = "ones", .shape = model.shape(), .grad = grad, .forward = [](const Slots& s) { s.v = 1; }},
        where_);
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw Error(text(caller_, " (", to_string(where_), "): ", fault));
  }

  // Unlike `Tensor::has_grad`, it holds for a frozen parameter too.
  bool has_gradient(const Tensor& tensor) const { return state_->tensors[state_->id_of(tensor)].has_grad; }

  std::string describe(const Tensor& tensor) const { return state_->describe(state_->id_of(tensor)); }

  void require_sizes_of(const Tensor& model, const Tensor& v) const {
    if (v.sizes() == model.sizes()) return;
    fail(text("the vector ", describe(v), " has the shape ", to_string(v.shape()),
              ", but needs the sizes of ", to_string(model.shape())));
  }

  // A tensor of its own, which the caller may name. The ys are its operands, so that it counts as computed
  // from all that they are: the next derivative is then 0, and not an error, where nothing flows.
  Tensor result_for(const Tensor& x, const Tensor& gradient, const TensorList& ys) const {
    TensorList operands{x};
    operands.insert(operands.end(), ys.begin(), ys.end());
    const auto forward = [&](const Slots& s) { s.v = gradient ? Expr(gradient) : Expr(0); };
    return make_op({.name = caller_, .operands = operands, .shape = x.shape(), .forward = forward}, where_);
  }

  std::string caller_;
  std::shared_ptr<GraphState> state_;
  Where where_;
};

}  // namespace

Tensor with_gradient(const Tensor& t, Where where) {
  const auto forward = [](const Slots& s) { s.v = s.v1; };
  return make_op({.name = "with_gradient", .operands = {t}, .grad = GradSpec::require, .forward = forward},
                 where);
}

Tensor grad(const Tensor& y, const Tensor& x, Where where) { return grad(y, TensorList{x}, where).front(); }

TensorList grad(const Tensor& y, const TensorList& xs, Where where) {
  return Differentiation("grad", y, xs, where).gradients(y, xs);
}

TensorList grad(const Tensor& y, std::initializer_list<Tensor> xs, Where where) {
  return grad(y, TensorList(xs), where);
}

Tensor grad_per_sample(const Tensor& losses, const Tensor& x, Where where) {
  return grad_per_sample(losses, TensorList{x}, where).front();
}

TensorList grad_per_sample(const Tensor& losses, const TensorList& xs, Where where) {
  return Differentiation("grad_per_sample", losses, xs, where).gradients_per_sample(losses, xs);
}

Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& v, Where where) {
  return vjp(y, TensorList{x}, v, where).front();
}

TensorList vjp(const Tensor& y, const TensorList& xs, const Tensor& v, Where where) {
  return Differentiation("vjp", y, xs, where).pull_back({y}, {v}, xs);
}

Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& v, Where where) {
  return jvp(y, TensorList{x}, TensorList{v}, where);
}

// The product u J is linear in u, so pulling v back through it gives J v, whatever u is.
Tensor jvp(const Tensor& y, const TensorList& xs, const TensorList& vs, Where where) {
  const Differentiation call("jvp", y, xs, where);
  const Tensor u = call.ones_like(y, GradSpec::require);
  return call.pull_back(call.pull_back({y}, {u}, xs), vs, {u}).front();
}

Tensor hvp(const Tensor& y, const Tensor& x, const Tensor& v, Where where) {
  return hvp(y, TensorList{x}, TensorList{v}, where).front();
}

// The Hessian is symmetric, so H v is v H.
TensorList hvp(const Tensor& y, const TensorList& xs, const TensorList& vs, Where where) {
  const Differentiation call("hvp", y, xs, where);
  return call.pull_back(call.gradients(y, xs), vs, xs);
}

}  // namespace graft
