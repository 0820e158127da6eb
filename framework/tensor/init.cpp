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

Initializer constant(double value) { return detail::ConstantInit{value}; }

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
    cpu::tile_ops().random(values.data(), key, 0, 1, std::ssize(values));
    for (float& value : values)
      value = std::clamp(static_cast<float>(low + (high - low) * value), range.lowest, range.highest);
  };
}

// Box and Muller's transform, on whole vectors: a large model has so many weights that it shows.
Initializer normal(double deviation, double mean) {
  return [=](std::span<float> values, const Shape&, uint64_t key) {
    constexpr ptrdiff_t count = 512;
    const cpu::TileOps& ops = cpu::tile_ops();
    using Block = std::array<float, count>;
    const auto apply = [&](ir::Op op, Block& block) {
      const cpu::Tile tile{block.data(), 0, ops.lanes};
      ops.compute(op)(tile, tile, tile, tile, {1, count});
    };
    for (ptrdiff_t start = 0; start < std::ssize(values); start += 2 * count) {
      Block radius;
      Block cosine;
      ops.random(radius.data(), key, start, 1, count);
      ops.random(cosine.data(), key, start + count, 1, count);
      apply(ir::Op::log, radius);
      for (float& each : radius) each *= -2;
      for (float& each : cosine) each *= 2 * std::numbers::pi_v<float>;
      Block sine = cosine;
      apply(ir::Op::sqrt, radius);
      apply(ir::Op::cos, cosine);
      apply(ir::Op::sin, sine);
      std::array<float, 2 * count> both;
      for (size_t i = 0; i < count; ++i) {
        both[i] = static_cast<float>(mean) + static_cast<float>(deviation) * radius[i] * cosine[i];
        both[count + i] = static_cast<float>(mean) + static_cast<float>(deviation) * radius[i] * sine[i];
      }
      std::copy_n(both.begin(), std::min(2 * count, std::ssize(values) - start), values.begin() + start);
    }
  };
}

Initializer fan_in(double gain) {
  return [=](std::span<float> values, const Shape& shape, uint64_t key) {
    if (shape.input.empty() && shape.rank() < 2) {
      std::ranges::fill(values, 0.0F);
      return;
    }
    const Shape inputs = shape.after(shape.input.empty() ? 1 : shape.rank() - shape.input.size());
    const double bound = gain / std::sqrt(static_cast<double>(inputs.elements().number()));
    uniform(-bound, bound)(values, shape, key);
  };
}

}  // namespace graft::init
