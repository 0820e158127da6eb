// A matmul as calls of oneDNN: one for each slice of its rows or, if it has batch axes, one for each matrix.

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/onednn/primitive.h"
#include "framework/cpu/onednn/stages.h"
#include "framework/ir/matmul.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// Below this many multiply-adds, starting a primitive takes longer than it saves over sgemm.
constexpr int64_t least_work_of_primitive = int64_t{1} << 16;

// A weight gradient reads A across its rows. This many of them stay in cache while one sgemm uses them.
constexpr int64_t depth_block = 256;

// Rows that lie a multiple of 4 kB apart compete for the same sets of the cache, unless they are copied
// closer.
constexpr int64_t floats_between_same_sets = 1024;
// The copy pays if B has enough columns that each element is used often, and if it fits the cache itself.
constexpr int64_t least_columns_to_respace = 128;
constexpr int64_t most_rows_to_respace = 1024;

// An odd number of cache lines, so that neighbouring rows fall into different sets.
int64_t respaced_stride(int64_t elements) {
  constexpr int64_t floats_in_line = runtime::alignment / sizeof(float);
  return round_up(elements, 2 * floats_in_line) + floats_in_line;
}

// One matrix of the product, as BLAS takes it.
struct BlasMatrix {
  explicit BlasMatrix(const ir::Matrix& matrix)
      : access(matrix.access),
        address(runtime::affine_address(access)),
        is_transposed(matrix.is_transposed()),
        leading(matrix.leading_dimension()) {}

  dnnl::memory::desc describe(int64_t rows, int64_t columns) const {
    if (is_transposed) return strided({rows, columns}, {1, leading});
    return strided({rows, columns}, {leading, 1});
  }

  char transposition() const { return is_transposed ? 'T' : 'N'; }

  float* at(const int64_t* point, const runtime::StageContext& context) const {
    const int64_t affine = runtime::evaluate(address, point, context);
    const int64_t looked_up = runtime::looked_up_offset(access, point, context);
    return context[access.node].at<float>(affine + looked_up);
  }

  ir::Access access;
  ir::Index address;
  bool is_transposed;
  int64_t leading;
};

// The arguments of sgemm that differ from call to call: c = alpha * a * b + beta * c.
struct Gemm {
  int64_t rows = 0;
  int64_t depth = 0;
  float* a = nullptr;
  int64_t a_leading = 0;
  float* b = nullptr;
  float beta = 0;
  float* c = nullptr;
};

class MatmulStage : public runtime::Stage {
 public:
  MatmulStage(const ir::Assignment& assignment, const ir::Matmul& matmul, const runtime::Slicing& slicing)
      : space_(assignment.space),
        batch_axes_(matmul.batch_axes),
        rows_(matmul.m.extent),
        columns_(matmul.n.extent),
        depth_(matmul.k.extent),
        a_(matmul.a),
        b_(matmul.b),
        c_(matmul.c),
        alpha_(static_cast<float>(matmul.factor)),
        beta_(assignment.reset ? 0 : 1) {
    // A spare cache line after each thread's point keeps two threads from writing to one line.
    constexpr size_t spare = runtime::alignment / sizeof(int64_t);
    points_.assign(slicing.parts, ir::Extents(space_.size() + spare));

    implementation = "sgemm";
    const std::vector<int64_t> row_counts = matmul.is_batched() ? std::vector{rows_} : slicing.counts;
    choose_blocking(row_counts.front(), slicing);
    for (const int64_t rows : row_counts) {
      if (wants_primitive(rows, slicing)) add_primitive(rows, slicing);
    }
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    ir::Extents& point = points_[context.part];
    point[0] = slice.begin;
    if (batch_axes_ == 0) return multiply(context, point, slice.count);
    while (point[0] < slice.begin + slice.count) {
      multiply(context, point, rows_);
      go_to_next_matrix(point);
    }
  }

 private:
  void choose_blocking(int64_t rows, const runtime::Slicing& slicing) {
    walks_depth_in_blocks_ = a_.is_transposed && !b_.is_transposed && slicing.library_threads == 1;
    const bool rows_collide = a_.leading % floats_between_same_sets == 0;
    const bool copy_pays = columns_ >= least_columns_to_respace && rows <= most_rows_to_respace;
    respaces_a_ = walks_depth_in_blocks_ && rows_collide && copy_pays;
    if (respaces_a_) scratch_bytes = depth_block * respaced_stride(rows) * size_of(ElementType::f32);
  }

  // sgemm starts sooner and runs as fast. The primitive is better at transposing B, and at sharing out work.
  bool wants_primitive(int64_t rows, const runtime::Slicing& slicing) const {
    if (rows * columns_ * depth_ < least_work_of_primitive) return false;
    return b_.is_transposed || slicing.library_threads > 1;
  }

  void add_primitive(int64_t rows, const runtime::Slicing& slicing) {
    dnnl::post_ops post_ops;
    if (alpha_ != 1) post_ops.append_eltwise(dnnl::algorithm::eltwise_linear, alpha_, 0);
    if (beta_ != 0) post_ops.append_sum();
    const dnnl::matmul::primitive_desc descriptor(cpu_engine(), a_.describe(rows, depth_),
                                                  b_.describe(depth_, columns_), c_.describe(rows, columns_),
                                                  attributes(post_ops), /*allow_empty=*/true);
    // Only oneDNN's batch-reduce kernels, "brg...", are better than sgemm.
    if (!descriptor || !std::string_view(descriptor.impl_info_str()).starts_with("brg")) return;

    implementation = descriptor.impl_info_str();
    Primitive& primitive = primitives_[rows];
    primitive = Primitive(descriptor, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}, slicing.parts);
    scratch_bytes = std::max(scratch_bytes, primitive.scratch_bytes());
  }

  // Counts through the batch axes, the last one fastest. The first is sliced, and never wraps around.
  void go_to_next_matrix(ir::Extents& point) const {
    for (size_t axis = batch_axes_ - 1; axis > 0; --axis) {
      if (++point[axis] < space_[axis]) return;
      point[axis] = 0;
    }
    ++point[0];
  }

  void multiply(const runtime::StageContext& context, const ir::Extents& point, int64_t rows) const {
    const Gemm whole{.rows = rows,
                     .depth = depth_,
                     .a = a_.at(point.data(), context),
                     .a_leading = a_.leading,
                     .b = b_.at(point.data(), context),
                     .beta = beta_,
                     .c = c_.at(point.data(), context)};
    if (const auto primitive = primitives_.find(rows); primitive != primitives_.end()) {
      primitive->second.run(context, {whole.a, whole.b, whole.c});
    } else if (walks_depth_in_blocks_) {
      multiply_in_blocks(whole, context);
    } else {
      sgemm(whole);
    }
  }

  // A is transposed and B is not, so in both a step in depth is a step of the leading dimension.
  void multiply_in_blocks(const Gemm& whole, const runtime::StageContext& context) const {
    for (int64_t k = 0; k < depth_; k += depth_block) {
      Gemm block = whole;
      block.depth = std::min(depth_block, depth_ - k);
      block.a += k * a_.leading;
      block.b += k * b_.leading;
      if (k > 0) block.beta = 1;
      if (respaces_a_) respace_a(block, reinterpret_cast<float*>(context.scratch));
      sgemm(block);
    }
  }

  static void respace_a(Gemm& block, float* copy) {
    const int64_t stride = respaced_stride(block.rows);
    for (int64_t k = 0; k < block.depth; ++k)
      std::copy_n(block.a + k * block.a_leading, block.rows, copy + k * stride);
    block.a = copy;
    block.a_leading = stride;
  }

  void sgemm(const Gemm& gemm) const {
    const dnnl_status_t status =
        dnnl_sgemm(a_.transposition(), b_.transposition(), gemm.rows, columns_, gemm.depth, alpha_, gemm.a,
                   gemm.a_leading, gemm.b, b_.leading, gemm.beta, gemm.c, c_.leading);
    dnnl::error::wrap_c_api(status, "oneDNN could not multiply matrices");
  }

  ir::Extents space_;
  size_t batch_axes_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  BlasMatrix a_;
  BlasMatrix b_;
  BlasMatrix c_;
  float alpha_;
  float beta_;
  bool walks_depth_in_blocks_ = false;
  bool respaces_a_ = false;
  std::vector<ir::Extents> points_;          // Where each thread is in the space.
  std::map<int64_t, Primitive> primitives_;  // By the number of rows.
};

}  // namespace

std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment,
                                                  const runtime::Slicing& slicing) {
  return std::make_unique<MatmulStage>(assignment, ir::as_matmul(assignment).value(), slicing);
}

}  // namespace graft::cpu
