#include "models/layers/position_grid.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "framework/tensor/graph.h"
#include "ops/einsum.h"
#include "ops/reshape.h"

namespace graft {
namespace {

// Keys' cubic kernel, for a distance of at most 2.
double cubic_weight(double distance) {
  constexpr double a = -0.75;  // As in PyTorch. Pillow has -0.5.
  const double d = std::abs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * a;
}

// [to, from]: each new position is a blend of the four nearest old ones. Past an end, the last one repeats.
Tensor cubic_blends(const Graph& graph, int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<float> weights(to * from);
  for (int64_t row = 0; row < to; ++row) {
    const double centre = (static_cast<double>(row) + 0.5) * step - 0.5;
    const auto before = static_cast<int64_t>(std::floor(centre));
    for (int64_t source = before - 1; source <= before + 2; ++source) {
      const double weight = cubic_weight(centre - static_cast<double>(source));
      weights[row * from + std::clamp<int64_t>(source, 0, from - 1)] += static_cast<float>(weight);
    }
  }
  return graph.constant({.output = {to, from}}, weights);
}

}  // namespace

Tensor resized_positions(const Tensor& positions, PatchGrid from, PatchGrid to) {
  if (from == to) return positions;
  const Graph graph = positions.graph();
  const Tensor grid = unflatten(positions, 0, {from.rows, from.columns});
  const Tensor new_rows = einsum("ir,rcw->icw", cubic_blends(graph, from.rows, to.rows), grid);
  const Tensor new_grid = einsum("jc,icw->ijw", cubic_blends(graph, from.columns, to.columns), new_rows);
  return flatten(new_grid, 0, 1);
}

}  // namespace graft
