#include "framework/tensor/detail/shorten_terms.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "framework/tensor/detail/copy_code.h"
#include "framework/tensor/detail/term_types.h"

namespace graft::detail {
namespace {

// The derivatives of a statement up to this length are far below the limit on terms.
constexpr size_t short_statement = 32;
// A longer one is cut into parts of at least this length.
constexpr size_t shortest_part = 8;

// Whether an index might fall outside its axis, so that iterations are skipped.
bool may_skip_iterations(const Ref& ref) {
  for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
    const IndexTerms& index = ref.indices[axis];
    if (index.terms.empty()) continue;
    if (index.terms.size() > 1 || index.offset != 0) return true;
    const auto& [scale, iterator, lookup] = index.terms.front();
    if (lookup != nullptr ? may_skip_iterations(*lookup)
                          : scale != 1 || iterator->extent != ref.indexed[axis])
      return true;
  }
  return false;
}

bool broadcasts_plainly(const Shape& from, const Shape& to) {
  const auto fits = [](const Row& small, const Row& large) {
    const auto axis_fits = [](const Axis& a, const Axis& b) { return a.size == 1 || a.size == b.size; };
    return std::ranges::equal(small, large, axis_fits);
  };
  return from.rank() == 0 ||
         (fits(from.batch, to.batch) && fits(from.input, to.input) && fits(from.output, to.output));
}

// The member of the statement's logic that has an element for each of the logic's iterations, if one has.
std::optional<size_t> spanning_member(GraphState& state, const Assign& assign) {
  if (!assign.logic || state.solver.has_spec(*assign.logic)) return std::nullopt;
  bool skips = may_skip_iterations(assign.target);
  for_each_read(assign, [&](const Ref& ref) { skips |= may_skip_iterations(ref); });
  if (skips) return std::nullopt;
  // The result of a pointwise operator.
  if (!state.solver.logic(*assign.logic).result_is_free) return 0;

  std::vector<Shape> shapes;
  for (const shape::ShapeId id : state.solver.members(*assign.logic))
    shapes.push_back(state.solver.close(id));
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto fits = [&](const Shape& other) { return broadcasts_plainly(other, shapes[i]); };
    if (std::ranges::all_of(shapes, fits)) return i;
  }
  return std::nullopt;
}

class TermShortener {
 public:
  TermShortener(GraphState& state, TensorId owner, const Assign& assign, size_t member)
      : state_(state), owner_(owner), assign_(assign), member_(member) {}

  Steps statements() {
    Assign last = assign_;
    last.value = with_short_arguments(assign_.value);
    steps_.emplace_back(std::make_shared<const Assign>(std::move(last)));
    return std::move(steps_);
  }

 private:
  TermPtr with_short_arguments(const TermPtr& term) {
    if (term->args.empty()) return term;
    // Derived code names operands in this way to skip the iterations that they skip. Here there are none.
    if (term->op == ir::Op::first && !gives_integer(*term->args[0]))
      return with_short_arguments(term->args[0]);
    Term shorter = *term;
    shorter.count = 1;
    for (TermPtr& argument : shorter.args) {
      argument = shortened(argument);
      shorter.count += argument->count;
    }
    return std::make_shared<const Term>(std::move(shorter));
  }

  TermPtr shortened(const TermPtr& term) {
    if (const auto known = done_.find(term); known != done_.end()) return known->second;
    const TermPtr shorter = with_short_arguments(term);
    const bool stays = shorter->count < shortest_part || gives_integer(*shorter);
    return done_[term] = stays ? shorter : stored(shorter);
  }

  // Computes the term into a temporary with an element for each iteration, and reads it from there.
  TermPtr stored(const TermPtr& term) {
    Ref element{.rest = state_.solver.members(*assign_.logic)[member_], .member = member_};
    Shape shape = state_.solver.close(element.rest);
    for (const IteratorPtr& iterator : assign_.iterators) {
      shape = shape.inserted(static_cast<int>(element.indices.size()), iterator->extent);
      element.indices.push_back({.terms = {{.scale = 1, .iterator = iterator}}});
      element.indexed.push_back(iterator->extent);
    }
    element.tensor = add_temporary(state_, owner_, ".part", shape);
    steps_.emplace_back(std::make_shared<const Assign>(Assign{.target = element,
                                                              .value = term,
                                                              .logic = assign_.logic,
                                                              .iterators = assign_.iterators,
                                                              .where = assign_.where}));
    return load_term(std::move(element));
  }

  GraphState& state_;
  TensorId owner_;
  const Assign& assign_;
  size_t member_;
  std::map<TermPtr, TermPtr> done_;
  Steps steps_;
};

}  // namespace

Steps shorten_terms(GraphState& state, TensorId owner, const Steps& steps) {
  return replace_assigns(steps, [&](const Assign& assign) {
    if (assign.value->count > short_statement) {
      if (const auto member = spanning_member(state, assign))
        return TermShortener(state, owner, assign, *member).statements();
    }
    return Steps{std::make_shared<const Assign>(assign)};
  });
}

}  // namespace graft::detail
