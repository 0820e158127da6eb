// A matmul as products of two matrices. A call gets a slice of its rows, of its first batch axis, or of its
// tasks.

#include "framework/cpu/matmul/matmul_stage.h"

#include <optional>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/matmul/matmul_tasks.h"
#include "framework/cpu/matmul/matrix_start.h"
#include "framework/ir/matmul.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

Factor form_of_factor(const ir::Matrix& matrix, const ir::Nodes& nodes) {
  return {.row_stride = matrix.row_stride,
          .column_stride = matrix.column_stride,
          .type = nodes[matrix.access.node].type};
}

class MatmulStage : public runtime::Stage {
 public:
  MatmulStage(const ir::Assignment& assignment, const ir::Matmul& matmul, const ir::Nodes& nodes,
              const runtime::Slicing& slicing)
      : space_(assignment.space),
        batch_axes_(matmul.batch_axes),
        a_(matmul.a.access, nodes),
        b_(matmul.b.access, nodes),
        c_(matmul.c.access, nodes),
        form_{.rows = matmul.is_batched() ? matmul.m.extent : slicing.counts.front(),
              .columns = matmul.n.extent,
              .depth = matmul.k.extent,
              .a = form_of_factor(matmul.a, nodes),
              .b = form_of_factor(matmul.b, nodes),
              .c_stride = matmul.c.row_stride,
              .scale = static_cast<float>(matmul.factor),
              .adds = !assignment.reset,
              .rounds_to_bf16 = matmul.rounds_to_bf16},
        matrices_(matmul_sizes(assignment).matrices) {
    if (slicing.tasks > 0) {
      tasks_.emplace(matmul_sizes(assignment), slicing.task_threads);
      implementation = "tasks";
    }
    if (matmul.rounds_to_bf16) implementation = tasks_ ? "bf16 tasks" : "bf16";
    scratch_bytes = round_up(scratch_floats(form_), floats_in_line) * size_of(ElementType::f32);
    // A spare cache line after each thread's point keeps two threads from writing to one line.
    constexpr size_t spare = runtime::alignment / sizeof(int64_t);
    points_.assign(slicing.parts, ir::Extents(space_.size() + spare));
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    if (!tasks_) return multiply_block(block_of_rows(slice), context);
    while (slice.count > 0) multiply_block(tasks_->take_block(slice), context);
  }

 private:
  MatmulBlock block_of_rows(runtime::Slice slice) const {
    const runtime::Slice columns{.count = form_.columns};
    if (batch_axes_ == 0) return {.matrices = {.count = 1}, .rows = slice, .columns = columns};
    const int64_t in_row = matrices_ / space_[0];
    return {.matrices = {.begin = slice.begin * in_row, .count = slice.count * in_row},
            .rows = {.count = form_.rows},
            .columns = columns};
  }

  // Matrices are numbered through the batch axes, the last one fastest.
  void go_to_matrix(int64_t matrix, ir::Extents& point) const {
    for (size_t axis = batch_axes_; axis-- > 0;) {
      point[axis] = matrix % space_[axis];
      matrix /= space_[axis];
    }
  }

  void multiply_block(const MatmulBlock& block, const runtime::StageContext& context) {
    ir::Extents& point = points_[context.part];
    point[batch_axes_] = block.rows.begin;
    point[batch_axes_ + 1] = block.columns.begin;
    Gemm gemm = form_;
    gemm.rows = block.rows.count;
    gemm.columns = block.columns.count;
    for (int64_t i = 0; i < block.matrices.count; ++i) {
      go_to_matrix(block.matrices.begin + i, point);
      gemm.a.data = a_.at(point.data(), context);
      gemm.b.data = b_.at(point.data(), context);
      gemm.c = c_.at<float>(point.data(), context);
      multiply(gemm, reinterpret_cast<float*>(context.scratch));
    }
  }

  ir::Extents space_;
  size_t batch_axes_;
  MatrixStart a_;
  MatrixStart b_;
  MatrixStart c_;
  Gemm form_;  // The largest product, without its addresses.
  int64_t matrices_;
  std::optional<MatmulTasks> tasks_;
  std::vector<ir::Extents> points_;  // Where each thread is in the space.
};

}  // namespace

std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment, const ir::Nodes& nodes,
                                                  const runtime::Slicing& slicing) {
  return std::make_unique<MatmulStage>(assignment, ir::as_matmul(assignment).value(), nodes, slicing);
}

}  // namespace graft::cpu
