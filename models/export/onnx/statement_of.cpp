#include <algorithm>
#include <array>

#include "framework/ir/integers.h"
#include "framework/tensor/detail/term_types.h"
#include "models/export/onnx/statement.h"

namespace graft::to_onnx {
namespace {

// A random stream's key becomes a seed, which ONNX holds in a float.
constexpr int64_t seeds = int64_t{1} << 24U;

class Reader {
 public:
  Reader(const detail::GraphState& state, const detail::Assign& assign, const Collapsed& collapsed,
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
    const bool on_integers = holds_integers(state_.tensors[target].type) &&
                             detail::gives_integer(*assign_.value) &&
                             ir::works_on_integers(ir::accumulator_info(assign_.accumulator).op);
    return {extents_,
            access(assign_.target),
            assign_.accumulator,
            formula(*assign_.value),
            state_.tensors[state_.tensors[target].owner.value_or(target)].requirements,
            on_integers};
  }

 private:
  void add(Position& position, size_t iterator, const Size& scale) const {
    if (units_ == UnitIterators::drop && extents_[iterator] == 1) return;
    const Size sum = position.scales[iterator] = position.scales[iterator] + scale;
    if (sum == 0) position.scales.erase(iterator);
  }

  Position position(const detail::IndexTerms& index) const {
    Position result{.offset = index.offset};
    for (const auto& [scale, iterator, lookup] : index.terms) {
      if (lookup != nullptr) {
        result.lookups.push_back({scale, access(*lookup)});
      } else {
        add(result, std::ranges::find(assign_.iterators, iterator) - assign_.iterators.begin(), scale);
      }
    }
    return result;
  }

  // The logic's iterators come after the statement's own.
  Position position(const ir::Index& projected) const {
    Position result{.offset = projected.offset};
    for (size_t i = 0; i < projected.scales.size(); ++i)
      add(result, assign_.iterators.size() + i, projected.scales[i]);
    return result;
  }

  Access access(const detail::Ref& ref) const {
    Access result{ref.id()};
    for (size_t axis = 0; axis < ref.indices.size(); ++axis) {
      result.subscripts.push_back(collapsed_.contains({ref.id(), axis})
                                      ? Subscript{.extent = 1}
                                      : Subscript{position(ref.indices[axis]), ref.indexed[axis]});
    }
    const Sizes rest = state_.solver.known(ref.rest).closed().sizes();
    for (size_t axis = 0; axis < rest.size(); ++axis) {
      const Position projected = ref.member ? position(projections_.indices[*ref.member][axis]) : Position{};
      // A logic makes an axis as long as its iterator, even where their sizes are spelled differently.
      const auto iterator = projected.plain();
      result.subscripts.push_back({projected, iterator ? extents_[*iterator] : rest[axis]});
    }
    return result;
  }

  Formula formula(const detail::Term& term) const {
    if (term.size && term.size->is_number()) return {.number = static_cast<double>(term.size->number())};
    Formula result{.op = term.op, .number = term.number, .size = term.size, .on_integers = term.is_integer};
    if (term.ref) result.access = access(*term.ref);
    if (term.op == ir::Op::position) result.position = position(term.indices[0]);
    if (term.op == ir::Op::random)
      result.number = static_cast<double>(term.indices[0].offset.number() % seeds);
    for (const detail::TermPtr& arg : term.args) result.args.push_back(formula(*arg));
    if (result.args.empty() || !std::ranges::all_of(result.args, &Formula::is_number)) return result;
    std::array<double, 3> numbers{};
    std::ranges::transform(result.args, numbers.begin(), &Formula::number);
    return {.number = std::apply(ir::op_info(term.op).apply, numbers)};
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
  return Reader(state, assign, collapsed, units).statement();
}

}  // namespace graft::to_onnx
