#include "framework/tensor/open_shape.h"

#include <utility>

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
  ptrdiff_t spare = std::ssize(sizes);
  for (const auto row : shape::rows) spare -= std::ssize((shape.*row).value_or(Row{}));
  if (spare < 0 || (spare > 0 && shape.input && shape.output)) return;

  auto size = sizes.begin();
  for (const auto which : shape::rows) {
    Row row = (shape.*which).value_or(Row{});
    if (!(shape.*which)) row.assign(static_cast<size_t>(std::exchange(spare, 0)), inferred);
    for (Axis& axis : row) {
      if (axis.size == inferred) axis.size = *size;
      ++size;
    }
    shape.*which = row;
  }
  const auto state = Internals::state(tensor);
  const detail::TensorId id = Internals::id(tensor);
  state->solver.constrain("suggest_sizes", shape::Logic::parse("...|...->... => ...|...->..."),
                          {state->solver.add(shape, id, false), state->tensors[id].shape});
}

}  // namespace graft
