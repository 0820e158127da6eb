#include "framework/tensor/open_shape.h"

#include "framework/tensor/detail/state.h"

namespace graft {

using detail::Internals;

OpenShape known_shape(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  return state->solver.known(state->tensors[Internals::id(tensor)].shape);
}

size_t detail::rank_of_data_behind(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  return state->solver.rank_of_data_behind(state->tensors[Internals::id(tensor)].shape);
}

void suggest_sizes(const Tensor& tensor, const Sizes& sizes) {
  OpenShape shape = known_shape(tensor);
  if (shape.is_closed()) return;
  if (!shape.batch) shape.batch = Row{};
  // The first row that is unknown takes the axes that the known ones leave.
  ptrdiff_t spare = std::ssize(sizes) - static_cast<ptrdiff_t>(shape.known_rank());
  const bool has_unknown_row = !shape.input || !shape.output;
  if (spare < 0 || (spare > 0 && !has_unknown_row)) return;

  auto size = sizes.begin();
  for (const auto which : shape::rows) {
    OpenRow& row = shape.*which;
    if (!row) {
      row = Row(static_cast<size_t>(spare), inferred);
      spare = 0;
    }
    for (Axis& axis : *row) {
      if (axis.size == inferred) axis.size = *size;
      ++size;
    }
  }
  const auto state = Internals::state(tensor);
  const detail::TensorId id = Internals::id(tensor);
  const shape::ShapeId suggested = state->solver.add(shape, id, shape::ShapeKind::derived);
  const shape::Logic same_shape = shape::Logic::parse("...|...->... => ...|...->...");
  state->solver.constrain("suggest_sizes", same_shape, {suggested, state->tensors[id].shape});
}

}  // namespace graft
