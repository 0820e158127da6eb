// Backprop that makes tensors. It walks from y back to x, and asks each operator on the way for the part
// that it adds to each operand's gradient (detail/gradient_part.cpp). For h = f(x) and y = a(h) + b(h):
//
//   dy = 1;  dh = part of a + part of b;  dx = part of f

#include "framework/tensor/grad.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>

#include "framework/base/error.h"
#include "framework/tensor/detail/gradient_part.h"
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
    const std::vector<TensorId> behind = reach(*state_, {Internals::id(y)});
    for (const Tensor& x : xs) {
      if (!std::ranges::binary_search(behind, state_->id_of(x))) {
        fail(text(describe(y), " is not computed from ", describe(x),
                  " by operators, and no gradient flows through assignments or calls"));
      }
      if (!x.has_grad())
        fail(describe(x) + " has no gradient: declare it, or the input behind it, with GradSpec::require");
    }
    if (holds_integers(y.type())) fail(describe(y) + " holds integers, which have no gradient");
  }

  TensorList gradients(const Tensor& y, const TensorList& xs) const {
    if (y.shape().elements() != 1) {
      fail(text(describe(y), " has the shape ", to_string(y.shape()),
                ", but must have one element: take its sum, or use vjp or jacobian"));
    }
    return pull_back({y}, {ones_like(y, GradSpec::prohibit)}, xs);
  }

  // The gradients of the xs, if those of the ys are the vs.
  TensorList pull_back(const TensorList& ys, const TensorList& vs, const TensorList& xs) const {
    if (vs.size() != ys.size()) fail(text("it has ", vs.size(), " vectors for ", ys.size(), " tensors"));
    std::vector<TensorId> roots;
    std::map<TensorId, Tensor> gradients;
    for (size_t i = 0; i < ys.size(); ++i) {
      roots.push_back(Internals::id(ys[i]));
      add_to(gradients[roots.back()], in_shape_of(ys[i], vs[i]));
    }

    const std::set<TensorId> path = between(xs, roots);
    for (const TensorId id : std::views::reverse(path)) {
      const Tensor incoming = gradients[id];
      if (!incoming) continue;
      for (const TensorId operand : operands_on(path, id)) {
        if (const Tensor part = gradient_part(*state_, id, operand, incoming)) add_to(gradients[operand], part);
      }
    }

    TensorList results;
    for (const Tensor& x : xs) {
      const Tensor& found = gradients[Internals::id(x)];
      results.push_back(result_for(x, found, ys));
    }
    return results;
  }

  Tensor ones_like(const Tensor& model, GradSpec grad) const {
    return make_op(model.graph(),
                   {.name = "ones", .shape = model.shape(), .grad = grad, .forward = [](const Slots& s) { s.v = 1; }},
                   where_);
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw Error(text(caller_, " (", to_string(where_), "): ", fault));
  }

  std::string describe(const Tensor& tensor) const { return state_->describe(state_->id_of(tensor)); }

  // The tensors through which a gradient can flow from a root to an x, and those themselves.
  std::set<TensorId> between(const TensorList& xs, const std::vector<TensorId>& roots) const {
    std::set<TensorId> path;
    for (const Tensor& x : xs) path.insert(Internals::id(x));
    const auto has_grad = [&](TensorId id) { return state_->tensors[id].has_grad; };
    const auto is_on_path = [&](TensorId id) { return path.contains(id); };
    for (const TensorId id : reach(*state_, roots, has_grad)) {
      if (std::ranges::any_of(state_->tensors[id].operands, is_on_path)) path.insert(id);
    }
    return path;
  }

  std::set<TensorId> operands_on(const std::set<TensorId>& path, TensorId id) const {
    std::set<TensorId> operands;
    for (const TensorId operand : state_->tensors[id].operands) {
      if (path.contains(operand)) operands.insert(operand);
      // Only a scan's results have operands with an owner: its stacks.
      const std::optional<TensorId> scan = state_->tensors[operand].owner;
      if (scan && path.contains(*scan)) {
        fail(text("it cannot go through the scan at ", to_string(state_->tensors[*scan].where),
                  ": write the rounds as a C++ loop"));
      }
    }
    return operands;
  }

  Tensor in_shape_of(const Tensor& model, const Tensor& v) const {
    if (v.sizes() != model.sizes()) {
      fail(text("the vector ", describe(v), " has the shape ", to_string(v.shape()), ", but needs the sizes of ",
                to_string(model.shape())));
    }
    const Shape shape = model.shape();
    return make_op(model.graph(),
                   {.name = "seed",
                    .operands = {v},
                    .shape = shape,
                    .forward = [&](const Slots& s) { s.v = s.v1.reshaped(shape); }},
                   where_);
  }

  void add_to(Tensor& total, const Tensor& part) const {
    const auto add = [](const Slots& s) { s.v = s.v1 + s.v2; };
    total = total ? binary_op("grad_sum", total, part, add, {}, where_) : part;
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

Tensor grad(const Tensor& y, const Tensor& x, Where where) { return grad(y, TensorList{x}, where).front(); }

TensorList grad(const Tensor& y, const TensorList& xs, Where where) {
  return Differentiation("grad", y, xs, where).gradients(y, xs);
}

TensorList grad(const Tensor& y, std::initializer_list<Tensor> xs, Where where) {
  return grad(y, TensorList(xs), where);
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
