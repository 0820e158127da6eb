// Spells out an assignment's projections, as lowering to the IR does, but leaves its sizes as symbols. Parts
// without tensors are folded.
//
//   y += w * x, with the logic "@"      =>      y[b, o] += w[o, i] * x[b, i]    for b < n, o < 10, i < 4
#include <algorithm>
#include <array>
#include <utility>

#include "framework/ir/integers.h"
#include "framework/tensor/detail/term_types.h"
#include "models/export/onnx/statement.h"

namespace graft::to_onnx {
namespace {

// A random stream's key becomes a seed, which ONNX holds in a float.
double seed_of(const detail::Term& random) {
  constexpr int64_t seeds = int64_t{1} << 24U;
  return static_cast<double>(random.indices[0].offset.number() % seeds);
}

// An operation on numbers alone becomes its result.
Formula folded(Formula formula) {
  if (formula.args.empty() || !std::ranges::all_of(formula.args, &Formula::is_number)) return formula;
  std::array<double, ir::max_arity> numbers{};
  std::ranges::transform(formula.args, numbers.begin(), &Formula::number);
  return {.number = ir::op_info(formula.op).apply(numbers[0], numbers[1], numbers[2])};
}

class StatementReader {
 public:
  StatementReader(const detail::GraphState& state, const detail::Assign& assign, const Collapsed& collapsed,
                  UnitIterators units)
      : state_(state),
        assign_(assign),
        collapsed_(collapsed),
        units_(units),
        projections_(state.solver.project(assign.logic.value(), {})) {
    for (const auto& iterator : assign.iterators) extents_.push_back(iterator->extent);
    extents_.insert(extents_.end(), projections_.space.begin(), projections_.space.end());
  }

  Statement statement() const {
    const TensorId target = assign_.target.id();
    const auto& record = state_.tensors[target];
    const bool is_integer = detail::gives_integer(*assign_.value);
    return {.extents = extents_,
            .target = access(assign_.target),
            .accumulator = assign_.accumulator,
            .value = formula(*assign_.value),
            .facts = state_.tensors[record.owner.value_or(target)].requirements,
            .on_integers = ir::accumulates_on_integers(assign_.accumulator, record.type, is_integer)};
  }

 private:
  void add(Position& position, size_t iterator, const Size& scale) const {
    if (units_ == UnitIterators::drop && extents_[iterator] == 1) return;
    Size& sum = position.scales[iterator];
    sum = sum + scale;
    if (sum == 0) position.scales.erase(iterator);
  }

  Position position(const detail::IndexTerms& index) const {
    Position result{.offset = index.offset};
    for (const auto& [scale, iterator, lookup] : index.terms) {
      if (lookup != nullptr) {
        result.lookups.push_back({.scale = scale, .source = access(*lookup)});
      } else {
        const auto found = std::ranges::find(assign_.iterators, iterator);
        add(result, found - assign_.iterators.begin(), scale);
      }
    }
    return result;
  }

  // The logic's iterators come after the statement's own.
  Position position(const ir::Index& projected) const {
    Position result{.offset = projected.offset};
    for (size_t i = 0; i < projected.scales.size(); ++i) {
      add(result, assign_.iterators.size() + i, projected.scales[i]);
    }
    return result;
  }

  Access access(const detail::Ref& ref) const {
    Access result{.tensor = ref.id()};
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      if (collapsed_.contains({ref.id(), axis})) {
        result.subscripts.push_back({.extent = 1});
      } else {
        result.subscripts.push_back({.position = position(ref.indices[axis]), .extent = ref.indexed[axis]});
      }
    }
    const Sizes rest = state_.solver.known(ref.rest).closed().sizes();
    for (size_t axis = 0; axis < rest.size(); ++axis) {
      const Position projected = ref.member ? position(projections_.indices[*ref.member][axis]) : Position{};
      // A logic makes an axis as long as its iterator, even where their sizes are spelled differently.
      const auto iterator = projected.plain();
      result.subscripts.push_back(
          {.position = projected, .extent = iterator ? extents_[*iterator] : rest[axis]});
    }
    return result;
  }

  Formula formula(const detail::Term& term) const {
    if (term.size && term.size->is_number()) return {.number = static_cast<double>(term.size->number())};
    Formula result{.op = term.op, .number = term.number, .size = term.size, .on_integers = term.is_integer};
    if (term.ref) result.access = access(*term.ref);
    if (term.op == ir::Op::position) result.position = position(term.indices[0]);
    if (term.op == ir::Op::random) result.number = seed_of(term);
    for (const detail::TermPtr& arg : term.args) result.args.push_back(formula(*arg));
    return folded(std::move(result));
  }

  const detail::GraphState& state_;
  const detail::Assign& assign_;
  const Collapsed& collapsed_;
  UnitIterators units_;
  shape::Projections projections_;
  Sizes extents_;
};

}  // namespace

Statement statement_of(const detail::GraphState& state, const detail::Assign& assign,
                       const Collapsed& collapsed, UnitIterators units) {
  return StatementReader(state, assign, collapsed, units).statement();
}

}  // namespace graft::to_onnx
