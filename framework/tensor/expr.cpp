#include <limits>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/ir/integers.h"
#include "framework/tensor/detail/state.h"
#include "framework/tensor/detail/term_types.h"

namespace graft {
namespace {

using detail::IndexTerms;
using detail::Internals;
using detail::Term;
using ir::Op;

Expr leaf(Term term) { return Internals::expr(std::make_shared<const Term>(std::move(term))); }

template <class... Args>
Expr operation(Op op, const Args&... args) {
  return Internals::expr(detail::make_term(op, {Internals::term(args)...}));
}

}  // namespace

Index::Index(const Size& position) : Index(Internals::index({.offset = position})) {}

Index iterate(const Size& extent) {
  return Internals::index(
      {.terms = {{.scale = 1, .iterator = std::make_shared<const detail::Iterator>(extent)}}});
}

Indices iterate(const Sizes& extents) {
  Indices all;
  for (const Size& extent : extents) all.push_back(iterate(extent));
  return all;
}

Index lookup(const Place& element) {
  detail::Ref ref = Internals::left(element).ref;
  const std::string name = Internals::state(ref.tensor)->describe(ref.id());
  if (holds_floats(ref.tensor.type())) throw Error(text("lookup: ", name, " holds no integers"));
  if (element.shape().elements() != 1) {
    throw Error(text("lookup: ", name, " still has the axes ", to_string(element.shape()), ": index them"));
  }
  ref.member.reset();
  return Internals::index(
      {.terms = {{.scale = 1, .lookup = std::make_shared<const detail::Ref>(std::move(ref))}}});
}

Index lookup(const Tensor& symbol) { return lookup(symbol.value()); }

Index operator+(const Index& a, const Index& b) {
  IndexTerms sum = Internals::terms(a);
  const IndexTerms& other = Internals::terms(b);
  sum.offset = sum.offset + other.offset;
  sum.terms.insert(sum.terms.end(), other.terms.begin(), other.terms.end());
  return Internals::index(std::move(sum));
}

Index operator-(const Index& a, const Index& b) { return a + Size(-1) * b; }

Index scaled(const Index& index, const Size& scale) {
  IndexTerms product = Internals::terms(index);
  product.offset = product.offset * scale;
  for (auto& term : product.terms) term.scale = term.scale * scale;
  return Internals::index(std::move(product));
}

Expr Expr::constant(double number, bool is_integral) {
  return leaf({.number = number, .is_integer = is_integral && ir::fits_integer(number)});
}
Expr::Expr(const Size& size) : Expr(leaf({.size = size, .is_integer = true})) {}
Expr::Expr(const Place& place) : Expr(detail::load_term(Internals::left(place).ref)) {}
Expr::Expr(const Merged& merged) : Expr(Internals::expr(merged)) {}
Expr::Expr(const Tensor& tensor) : Expr(tensor.value()) {}

ElementType Expr::type() const { return detail::gives_integer(*term_) ? ElementType::i32 : ElementType::f32; }

Expr position(const Index& index) {
  return leaf({.op = Op::position, .indices = {Internals::terms(index)}, .is_integer = true});
}

Expr random_uniform(const Place& like, const std::string& path) {
  const Graph graph = like.tensor().graph();
  detail::GraphState& state = *Internals::state(graph);
  const uint64_t stream = stream_key(state.options.seed, text(path, '#', state.random_paths[path]++));
  Indices key{static_cast<int64_t>(stream >> 1U), lookup(graph.random_step())};
  for (detail::ScopeId scope = state.current_scope(); scope != detail::root_scope;
       scope = state.scopes[scope].parent) {
    if (const auto counter = state.scopes[scope].counter) key.push_back(lookup(state.handle(*counter)));
  }
  key.push_back(lookup(graph.first_sample()));
  Term term{.op = Op::random, .ref = Internals::left(like).ref};
  if (state.scopes[state.current_scope()].function) {
    // Each call must draw anew, and a function's body cannot tell its calls apart.
    const Tensor draws = graph.state(text("random_draws.", stream), {},
                                     {.type = ElementType::i32, .saved = Saved::with_training});
    key.insert(key.begin(), lookup(draws));
    state.recording().steps.emplace_back(detail::BlockStep{
        .body = state.record({.scope = state.current_scope()}, [&] { draws.value() += 1; })});
  }
  for (const Index& part : key) term.indices.push_back(Internals::terms(part));
  return leaf(std::move(term));
}

Expr operator-(const Expr& a) { return operation(Op::neg, a); }
Expr operator+(const Expr& a, const Expr& b) { return operation(Op::add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return operation(Op::sub, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return operation(Op::mul, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return operation(Op::div, a, b); }

Expr operator<(const Expr& a, const Expr& b) { return operation(Op::less, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return operation(Op::less_equal, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return operation(Op::greater, a, b); }
Expr operator>=(const Expr& a, const Expr& b) { return operation(Op::greater_equal, a, b); }
Expr operator==(const Expr& a, const Expr& b) { return operation(Op::equal, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return operation(Op::not_equal, a, b); }
Expr is_finite(const Expr& a) { return abs(a) < std::numeric_limits<double>::infinity(); }

Expr identity(const Expr& a) { return operation(Op::identity, a); }
Expr abs(const Expr& a) { return operation(Op::abs, a); }
Expr sign(const Expr& a) { return operation(Op::sign, a); }
Expr floor(const Expr& a) { return operation(Op::floor, a); }
Expr relu(const Expr& a) { return operation(Op::relu, a); }
Expr sqrt(const Expr& a) { return operation(Op::sqrt, a); }
Expr exp(const Expr& a) { return operation(Op::exp, a); }
Expr expm1(const Expr& a) { return operation(Op::expm1, a); }
Expr log(const Expr& a) { return operation(Op::log, a); }
Expr log1p(const Expr& a) { return operation(Op::log1p, a); }
Expr tanh(const Expr& a) { return operation(Op::tanh, a); }
Expr sigmoid(const Expr& a) { return operation(Op::sigmoid, a); }
Expr erf(const Expr& a) { return operation(Op::erf, a); }
Expr sin(const Expr& a) { return operation(Op::sin, a); }
Expr cos(const Expr& a) { return operation(Op::cos, a); }

Expr pow(const Expr& a, const Expr& b) { return operation(Op::pow, a, b); }
Expr max(const Expr& a, const Expr& b) { return operation(Op::max, a, b); }
Expr min(const Expr& a, const Expr& b) { return operation(Op::min, a, b); }
Expr relu_gate(const Expr& a, const Expr& b) { return operation(Op::relu_gate, a, b); }
Expr nonzero_mul(const Expr& a, const Expr& b) { return operation(Op::nonzero_mul, a, b); }
Expr first(const Expr& a, const Expr& b) { return operation(Op::first, a, b); }
Expr second(const Expr& a, const Expr& b) { return operation(Op::second, a, b); }
Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return operation(Op::select, condition, yes, no);
}

}  // namespace graft
