// A matmul as products of two matrices: one for each slice of its rows or, if it has batch axes, one for each
// of their values.

#include "framework/cpu/matmul/matmul_stage.h"

#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/ir/matmul.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// Fewer multiply-adds take less time than starting threads.
constexpr int64_t least_work_to_share = int64_t{1} << 18;

// Finds where one of the three matrices starts, at a point of the space.
class MatrixStart {
 public:
  explicit MatrixStart(const ir::Matrix& matrix)
      : access_(matrix.access), address_(runtime::affine_address(access_)) {}

  float* at(const ir::Extents& point, const runtime::StageContext& context) const {
    const int64_t affine = runtime::evaluate(address_, point.data(), context);
    const int64_t looked_up = runtime::looked_up_offset(access_, point.data(), context);
    return context[access_.node].at<float>(affine + looked_up);
  }

 private:
  ir::Access access_;
  ir::Index address_;
};

class MatmulStage : public runtime::Stage {
 public:
  MatmulStage(const ir::Assignment& assignment, const ir::Matmul& matmul, const runtime::Slicing& slicing)
      : space_(assignment.space),
        batch_axes_(matmul.batch_axes),
        a_(matmul.a),
        b_(matmul.b),
        c_(matmul.c),
        form_{.rows = matmul.is_batched() ? matmul.m.extent : slicing.counts.front(),
              .columns = matmul.n.extent,
              .depth = matmul.k.extent,
              .a = {.row_stride = matmul.a.row_stride, .column_stride = matmul.a.column_stride},
              .b = {.row_stride = matmul.b.row_stride, .column_stride = matmul.b.column_stride},
              .c_stride = matmul.c.row_stride,
              .scale = static_cast<float>(matmul.factor),
              .adds = !assignment.reset},
        scratch_floats_(round_up(scratch_floats(form_), floats_in_line)) {
    if (form_.rows * form_.columns * form_.depth >= least_work_to_share) threads_ = slicing.library_threads;
    scratch_bytes = threads_ * scratch_floats_ * size_of(ElementType::f32);
    // A spare cache line after each thread's point keeps two threads from writing to one line.
    constexpr size_t spare = runtime::alignment / sizeof(int64_t);
    points_.assign(slicing.parts, ir::Extents(space_.size() + spare));
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    ir::Extents& point = points_[context.part];
    point[0] = slice.begin;
    if (batch_axes_ == 0) return multiply_at(point, slice.count, context);
    while (point[0] < slice.begin + slice.count) {
      multiply_at(point, form_.rows, context);
      go_to_next_matrix(point);
    }
  }

 private:
  // Counts through the batch axes, the last one fastest. The first is sliced, and never wraps around.
  void go_to_next_matrix(ir::Extents& point) const {
    for (size_t axis = batch_axes_ - 1; axis > 0; --axis) {
      if (++point[axis] < space_[axis]) return;
      point[axis] = 0;
    }
    ++point[0];
  }

  void multiply_at(const ir::Extents& point, int64_t rows, const runtime::StageContext& context) const {
    Gemm gemm = form_;
    gemm.rows = rows;
    gemm.a.data = a_.at(point, context);
    gemm.b.data = b_.at(point, context);
    gemm.c = c_.at(point, context);
    auto* const scratch = reinterpret_cast<float*>(context.scratch);
    if (threads_ == 1) return multiply(gemm, scratch);

#pragma omp parallel for schedule(static, 1) num_threads(threads_)
    for (int thread = 0; thread < threads_; ++thread) {
      const Gemm share = gemm.share(thread, threads_);
      if (!share.is_empty()) multiply(share, scratch + thread * scratch_floats_);
    }
  }

  ir::Extents space_;
  size_t batch_axes_;
  MatrixStart a_;
  MatrixStart b_;
  MatrixStart c_;
  Gemm form_;               // The largest product, without its addresses.
  int64_t scratch_floats_;  // For each of the threads that share one product.
  int threads_ = 1;
  std::vector<ir::Extents> points_;  // Where each thread is in the space.
};

}  // namespace

std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment,
                                                  const runtime::Slicing& slicing) {
  return std::make_unique<MatmulStage>(assignment, ir::as_matmul(assignment).value(), slicing);
}

}  // namespace graft::cpu
