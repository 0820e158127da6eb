// The passes of a 1 x 1 convolution as matmuls, with a row for each pixel. They need no tables, and fetch
// further ahead than the direct method.

#include "framework/cpu/convolution/pointwise.h"

#include <memory>

#include "framework/cpu/convolution/direct.h"
#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu::convolution {
namespace {

Gemm pointwise_product(const Operands& operands) {
  const auto matrix = [](const Images& images) {
    return Factor{.data = images.data, .row_stride = images.channels, .column_stride = 1};
  };
  const Images& inputs = operands.inputs();
  const Images& outputs = operands.outputs();
  if (operands.writes_filter()) {
    return {.rows = outputs.channels,
            .columns = inputs.channels,
            .depth = outputs.pixels(),
            .a = matrix(outputs).transposed(),
            .b = matrix(inputs),
            .c = operands.filter,
            .c_stride = inputs.channels};
  }
  const Factor filter{.data = operands.filter, .row_stride = operands.image.channels, .column_stride = 1};
  return {.rows = outputs.pixels(),
          .columns = outputs.channels,
          .depth = inputs.channels,
          .a = matrix(inputs),
          .b = operands.writes_image() ? filter : filter.transposed(),
          .c = outputs.data,
          .c_stride = outputs.channels};
}

class Pointwise : public Runner {
 public:
  explicit Pointwise(const Operands& sizes) {
    scratch_floats = cpu::scratch_floats(pointwise_product(sizes));
  }

  // These are the direct convolution's own products, so any result stands.
  bool run(const Operands& operands, const Share& share, float* scratch) const override {
    const int64_t width = operands.image.width;
    const Range pixels{.begin = share.rows.begin * width, .count = share.rows.count * width};
    const Range rows = operands.writes_filter() ? share.outputs : pixels;
    const Range columns = operands.writes_filter() ? share.inputs : share.outputs;
    Gemm gemm = pointwise_product(operands).with_rows(rows.begin, rows.count);
    gemm = gemm.with_columns(columns.begin, columns.count);
    if (operands.writes_filter()) gemm = gemm.with_depth(pixels.begin, pixels.count);
    gemm.adds = false;
    multiply(gemm, scratch);
    return true;
  }
};

double pointwise_microseconds(const Operands& sizes, const Share& share) {
  return direct_method.microseconds(sizes, share);
}

std::unique_ptr<Runner> make_pointwise(const Operands& sizes) { return std::make_unique<Pointwise>(sizes); }

}  // namespace

bool suits_pointwise(const Operands& sizes) {
  const bool has_channels = sizes.image.channels >= channel_unit && sizes.features.channels >= channel_unit;
  return sizes.taps() == 1 && !sizes.has_strides() && has_channels;
}

const Method pointwise_method{
    .name = "pointwise", .microseconds = &pointwise_microseconds, .make_runner = &make_pointwise};

}  // namespace graft::cpu::convolution
