#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/detail/state.h"
#include "framework/tensor/detail/term_types.h"

namespace graft::detail {
namespace {

// Passes recurse over expressions, and one that is used twice is written out twice.
constexpr size_t max_terms = 2000;

void for_each_lookup(const std::vector<IndexTerms>& indices, const std::function<void(const Ref&)>& f) {
  for (const IndexTerms& index : indices) {
    for (const auto& term : index.terms) {
      if (term.lookup == nullptr) continue;
      f(*term.lookup);
      for_each_lookup(term.lookup->indices, f);
    }
  }
}

}  // namespace

TensorId Ref::id() const { return Internals::id(tensor); }

TermPtr make_term(ir::Op op, std::vector<TermPtr> args) {
  Term term{.op = op, .args = std::move(args)};
  for (const TermPtr& arg : term.args) term.count += arg->count;
  if (term.count > max_terms) {
    throw Error(text("an expression has more than ", max_terms, " terms: assign parts of it to temporaries"));
  }
  assign_type(term);
  return std::make_shared<const Term>(std::move(term));
}

TermPtr load_term(Ref ref) {
  const bool is_integer = ref.tensor && ref.field == Field::value && holds_integers(ref.tensor.type());
  const bool is_i64 = is_integer && ref.tensor.type() == ElementType::i64;
  return std::make_shared<const Term>(
      Term{.op = ir::Op::load, .ref = std::move(ref), .is_integer = is_integer, .is_i64 = is_i64});
}

TermPtr integer_term(int64_t number) {
  const bool is_i64 = !std::in_range<int32_t>(number);
  return std::make_shared<const Term>(Term{.number = static_cast<double>(number),
                                           .is_integer = true,
                                           .is_i64 = is_i64,
                                           .integer = is_i64 ? number : 0});
}

Steps* body_of(Step& step) {
  const auto of_kind = [](auto& kind) -> Steps* {
    if constexpr (requires { kind.body; }) return &kind.body;
    return nullptr;
  };
  return std::visit(of_kind, step);
}

const Steps* body_of(const Step& step) { return body_of(const_cast<Step&>(step)); }

void for_each_assign(const Steps& steps, const std::function<void(const Assign&)>& f) {
  for_each_of<AssignPtr>(steps, [&](const AssignPtr& assign) { f(*assign); });
}

void for_each_leaf(const Term& term, const std::function<void(const Term&)>& f) {
  if (term.args.empty()) f(term);
  for (const TermPtr& arg : term.args) for_each_leaf(*arg, f);
}

void for_each_read(const Assign& assign, const std::function<void(const Ref&)>& f) {
  for_each_leaf(*assign.value, [&](const Term& leaf) {
    if (leaf.op == ir::Op::load) f(*leaf.ref);
    if (leaf.ref) for_each_lookup(leaf.ref->indices, f);
    for_each_lookup(leaf.indices, f);
  });
  for_each_lookup(assign.target.indices, f);
}

TermPtr map_refs(const TermPtr& term, const std::function<void(Ref&)>& f) {
  if (term->args.empty() && !term->ref) return term;
  Term copy = *term;
  if (copy.ref) f(*copy.ref);
  for (TermPtr& arg : copy.args) arg = map_refs(arg, f);
  return std::make_shared<const Term>(std::move(copy));
}

}  // namespace graft::detail
