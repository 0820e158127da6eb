// A matmul of quantised operands. A call gets a slice of its rows, or of its tasks.

#include "framework/cpu/int8/product_stage.h"

#include <array>
#include <optional>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/product.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/cpu/matmul/matmul_tasks.h"
#include "framework/cpu/matmul/matrix_start.h"
#include "framework/ir/matmul.h"

namespace graft::cpu {
namespace {

// Tasks are cut at whole cache lines of C, and so at whole panels of B.
static_assert(floats_in_line % int8::panel_rows == 0);

class Int8ProductStage : public runtime::Stage {
 public:
  Int8ProductStage(const ir::Assignment& assignment, const ir::Matmul& matmul, const ir::Nodes& nodes,
                   const runtime::Slicing& slicing)
      : a_(matmul.a.access, nodes),
        b_(matmul.b.access, nodes),
        c_(matmul.c.access, nodes),
        a_scales_(matmul.scales.value().of_rows, nodes),
        b_scales_(matmul.scales.value().of_columns, nodes),
        form_{.columns = matmul.n.extent,
              .depth = matmul.k.extent,
              .a = {.row_bytes = matmul.a.row_stride},
              .b = {.row_bytes = matmul.b.column_stride},
              .c_stride = matmul.c.row_stride,
              .factor = static_cast<float>(matmul.factor),
              .adds = !assignment.reset} {
    if (slicing.tasks > 0) tasks_.emplace(matmul_sizes(assignment), slicing.task_threads);
    implementation = tasks_ ? "int8 tasks" : "int8";
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    if (!tasks_) return multiply_block({.rows = slice, .columns = {.count = form_.columns}}, context);
    while (slice.count > 0) multiply_block(tasks_->take_block(slice), context);
  }

 private:
  void multiply_block(const MatmulBlock& block, const runtime::StageContext& context) const {
    const std::array<int64_t, 3> point{block.rows.begin, block.columns.begin, 0};
    int8::Product product = form_;
    product.rows = block.rows.count;
    product.columns = block.columns.count;
    product.a.values = a_.at(point.data(), context);
    product.b.values = b_.at(point.data(), context);
    product.a.scales = a_scales_.at<float>(point.data(), context);
    product.b.scales = b_scales_.at<float>(point.data(), context);
    product.c = c_.at<float>(point.data(), context);
    int8::multiply(product);
  }

  MatrixStart a_;
  MatrixStart b_;
  MatrixStart c_;
  MatrixStart a_scales_;
  MatrixStart b_scales_;
  int8::Product form_;  // Without its rows and addresses.
  std::optional<MatmulTasks> tasks_;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_int8_product_stage(const ir::Assignment& assignment,
                                                        const ir::Nodes& nodes,
                                                        const runtime::Slicing& slicing) {
  return std::make_unique<Int8ProductStage>(assignment, ir::as_matmul(assignment).value(), nodes, slicing);
}

}  // namespace graft::cpu
