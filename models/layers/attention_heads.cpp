#include "models/layers/attention_heads.h"

#include "ops/reshape.h"

namespace graft {
namespace {

// Attention works on [n, heads, length, width].
constexpr int heads_axis = 1;
constexpr int length_axis = 2;

}  // namespace

Tensor split_heads(const Tensor& x, int64_t heads) {
  const Tensor by_head = unflatten(x, -1, {heads, inferred});
  return swap_axes(by_head, heads_axis, length_axis);
}

Tensor join_heads(const Tensor& x) {
  const Tensor by_position = swap_axes(x, heads_axis, length_axis);
  return flatten(by_position, 2, 3);
}

Tensor cached(SequenceMemory& memory, const Tensor& piece) {
  const Tensor cache = memory.declare_by_position(piece.name(), piece.shape(), length_axis);
  memory.add_write([&] {
    const Indices from = iterate(piece.sizes());
    Indices to = from;
    to[length_axis] = memory.start_of(from.front()) + from[length_axis];
    cache.value().at(to) = piece.value().at(from);
  });
  return cache;
}

}  // namespace graft
