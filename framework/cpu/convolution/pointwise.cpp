// The passes of a 1 x 1 convolution as matmuls, with a row for each pixel. oneDNN would first reorder the
// filter.

#include "framework/cpu/convolution/pointwise.h"

#include <algorithm>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu::convolution {
namespace {

Gemm pointwise_product(const Operands& operands, ir::Engine pass) {
  const int64_t pixels = operands.image.pixels();
  const int64_t inputs = operands.image.channels;
  const int64_t outputs = operands.features.channels;
  const Factor image{.data = operands.image.data, .row_stride = inputs, .column_stride = 1};
  const Factor features{.data = operands.features.data, .row_stride = outputs, .column_stride = 1};
  const Factor filter{.data = operands.filter, .row_stride = inputs, .column_stride = 1};
  if (pass == ir::Engine::convolution) {
    return {.rows = pixels,
            .columns = outputs,
            .depth = inputs,
            .a = image,
            .b = filter.transposed(),
            .c = operands.features.data,
            .c_stride = outputs};
  }
  if (pass == ir::Engine::convolution_to_image) {
    return {.rows = pixels,
            .columns = inputs,
            .depth = outputs,
            .a = features,
            .b = filter,
            .c = operands.image.data,
            .c_stride = inputs};
  }
  return {.rows = outputs,
          .columns = inputs,
          .depth = pixels,
          .a = features.transposed(),
          .b = image,
          .c = operands.filter,
          .c_stride = inputs};
}

class Pointwise : public Method {
 public:
  Pointwise(const Operands& sizes, ir::Engine pass) : Method("pointwise"), pass_(pass) {
    scratch_floats = cpu::scratch_floats(pointwise_product(sizes, pass));
  }

  // These are the direct convolution's own products, so any result stands.
  bool run(const Operands& operands, const Worker& worker) const override {
    const Gemm share = pointwise_product(operands, pass_).share(worker.index, worker.team);
    if (!share.is_empty()) multiply(share, worker.scratch);
    return true;
  }

 private:
  ir::Engine pass_;
};

}  // namespace

bool suits_pointwise(const Operands& sizes, ir::Engine pass) {
  // With fewer channels the filter is cheap to reorder, and oneDNN's kernels are as quick or quicker.
  const int64_t fewest = pass == ir::Engine::convolution_to_filter ? 64 : 128;
  if (std::min(sizes.image.channels, sizes.features.channels) < fewest) return false;
  return sizes.taps() == 1 && !sizes.has_strides();
}

std::unique_ptr<Method> make_pointwise(const Operands& sizes, ir::Engine pass) {
  return std::make_unique<Pointwise>(sizes, pass);
}

}  // namespace graft::cpu::convolution
