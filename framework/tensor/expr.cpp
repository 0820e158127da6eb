#include "framework/tensor/expr.h"

#include <limits>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/tensor/detail/state.h"
#include "framework/tensor/detail/term_types.h"

namespace graft {
namespace {

using detail::IndexTerms;
using detail::Internals;
using detail::Term;
using ir::Op;

Expr leaf(Term term) { return Internals::expr(std::make_shared<const Term>(std::move(term))); }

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

Expr Expr::constant(ExactNumber number, bool is_integral) {
  if (is_integral && holds_exactly(ElementType::i64, number))
    return Internals::expr(detail::integer_term(static_cast<int64_t>(number)));
  return leaf({.number = static_cast<double>(number)});
}
Expr::Expr(const Size& size) : Expr(leaf({.size = size, .is_integer = true})) {}
Expr::Expr(const Place& place) : Expr(detail::load_term(Internals::left(place).ref)) {}
Expr::Expr(const Merged& merged) : Expr(Internals::expr(merged)) {}
Expr::Expr(const Tensor& tensor) : Expr(tensor.value()) {}

ElementType Expr::type() const {
  if (detail::gives_i64(*term_)) return ElementType::i64;
  return detail::gives_integer(*term_) ? ElementType::i32 : ElementType::f32;
}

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

Expr is_finite(const Expr& a) { return abs(a) < std::numeric_limits<double>::infinity(); }

namespace detail {

Expr operation(Op op, const Expr& a) { return Internals::expr(make_term(op, {Internals::term(a)})); }

Expr operation(Op op, const Expr& a, const Expr& b) {
  return Internals::expr(make_term(op, {Internals::term(a), Internals::term(b)}));
}

Expr operation(Op op, const Expr& a, const Expr& b, const Expr& c) {
  return Internals::expr(make_term(op, {Internals::term(a), Internals::term(b), Internals::term(c)}));
}

}  // namespace detail
}  // namespace graft
