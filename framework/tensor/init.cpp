#include "framework/tensor/init.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/tensor/detail/constant_init.h"
#include "framework/tensor/detail/uniform_range.h"

namespace graft::init {
namespace {

// Normal numbers are made in blocks that stay in cache. Another size would give a seed other weights.
constexpr ptrdiff_t block_size = 512;
using Block = std::array<float, block_size>;

// The key's stream of numbers between 0 and 1, from position `first` on.
void draw_uniform(std::span<float> values, uint64_t key, int64_t first) {
  constexpr int64_t step = 1;
  cpu::tile_ops().random(values.data(), key, first, step, std::ssize(values));
}

// In place, for an operation of one argument.
void apply_to(Block& block, ir::Op op) {
  const cpu::TileOps& ops = cpu::tile_ops();
  const cpu::Tile tile{.data = block.data(), .step = ops.lanes};
  ops.compute(op)(tile, tile, tile, tile, {.rows = 1, .columns = block_size});
}

}  // namespace

Initializer constant(ExactNumber value) { return detail::ConstantInit{value}; }

Initializer values(std::vector<float> values) {
  return [given = std::move(values)](std::span<float> wanted, const Shape& shape, uint64_t) {
    if (given.size() != wanted.size()) {
      throw Error(text(given.size(), " starting values do not fill the shape ", to_string(shape)));
    }
    std::ranges::copy(given, wanted.begin());
  };
}

Initializer uniform(double low, double high) {
  const detail::UniformRange range("init::uniform", low, high);
  return [=](std::span<float> values, const Shape&, uint64_t key) {
    draw_uniform(values, key, 0);
    for (float& value : values)
      value = std::clamp(static_cast<float>(low + (high - low) * value), range.lowest, range.highest);
  };
}

// Box and Muller's transform, on whole vectors: a large model has so many weights that it shows. Each pair of
// uniform numbers is a radius and an angle, and gives two normal ones.
Initializer normal(double deviation, double mean) {
  return [=](std::span<float> values, const Shape&, uint64_t key) {
    for (ptrdiff_t start = 0; start < std::ssize(values); start += 2 * block_size) {
      Block radius;
      draw_uniform(radius, key, start);
      apply_to(radius, ir::Op::log);
      for (float& each : radius) each *= -2;
      apply_to(radius, ir::Op::sqrt);

      Block cosine;
      draw_uniform(cosine, key, start + block_size);
      for (float& each : cosine) each *= 2 * std::numbers::pi_v<float>;
      Block sine = cosine;
      apply_to(cosine, ir::Op::cos);
      apply_to(sine, ir::Op::sin);

      std::array<float, 2 * block_size> both;
      for (size_t i = 0; i < block_size; ++i) {
        both[i] = static_cast<float>(mean) + static_cast<float>(deviation) * radius[i] * cosine[i];
        both[block_size + i] = static_cast<float>(mean) + static_cast<float>(deviation) * radius[i] * sine[i];
      }
      const ptrdiff_t wanted = std::min(2 * block_size, std::ssize(values) - start);
      std::copy_n(both.begin(), wanted, values.begin() + start);
    }
  };
}

Initializer fan_in(double gain) {
  return [=](std::span<float> values, const Shape& shape, uint64_t key) {
    if (shape.input.empty() && shape.rank() < 2) {
      std::ranges::fill(values, 0.0F);
      return;
    }
    // Without an input row, the first axis counts the outputs, as in a convolution's weight.
    const size_t output_axes = shape.input.empty() ? 1 : shape.rank() - shape.input.size();
    const Shape inputs = shape.after(output_axes);
    const double bound = gain / std::sqrt(static_cast<double>(inputs.elements().number()));
    uniform(-bound, bound)(values, shape, key);
  };
}

}  // namespace graft::init
