#include <algorithm>
#include <map>

#include "framework/cpu/lanes.h"
#include "framework/cpu/onednn/primitive.h"
#include "framework/cpu/onednn/stages.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// One matrix of the product. Its columns have stride 1 or, if it is transposed, its rows.
struct Matrix {
  Matrix(ir::Access elements, size_t rows, size_t columns)
      : access(std::move(elements)),
        address(runtime::affine_address(access)),
        is_transposed(address.scale(columns) != 1),
        leading(address.scale(is_transposed ? columns : rows)) {}

  dnnl::memory::desc desc(int64_t rows, int64_t columns) const {
    return strided({rows, columns},
                   is_transposed ? dnnl::memory::dims{1, leading} : dnnl::memory::dims{leading, 1});
  }
  float* at(const int64_t* point, const runtime::StageContext& context) const {
    return context[access.node].at<float>(runtime::evaluate(address, point, context) +
                                          runtime::looked_up_offset(access, point, context));
  }

  ir::Access access;
  ir::Index address;
  bool is_transposed;
  int64_t leading;
};

class MatmulStage : public runtime::Stage {
 public:
  MatmulStage(const ir::Assignment& assignment, const runtime::Slicing& slicing)
      : space_(assignment.space),
        m_(space_.size() - 3),
        a_(assignment.value.args[0].args[0].access, m_, m_ + 2),
        b_(assignment.value.args[0].args[1].access, m_ + 2, m_ + 1),
        c_(assignment.target, m_, m_ + 1),
        alpha_(static_cast<float>(assignment.value.args[1].number)),
        beta_(assignment.reset ? 0 : 1),
        points_(slicing.parts,
                ir::Extents(space_.size() + 8)) {  // Padded, so that threads share no cache line.
    implementation = "sgemm";
    plan_blocks(m_ == 0 ? slicing.counts.front() : space_[m_], slicing);
    for (const int64_t rows : m_ == 0 ? slicing.counts : std::vector{space_[m_]})
      add_primitive(rows, slicing);
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    ir::Extents& point = points_[context.part];
    point[0] = slice.begin;
    if (m_ == 0) return multiply(context, point.data(), slice.count);
    while (point[0] < slice.begin + slice.count) {
      multiply(context, point.data(), space_[m_]);
      size_t i = m_ - 1;
      for (; ++point[i] == space_[i] && i > 0; --i) point[i] = 0;
    }
  }

 private:
  // sgemm starts sooner and runs as fast. The primitive is better at transposing B, and at sharing out work.
  void add_primitive(int64_t rows, const runtime::Slicing& slicing) {
    const int64_t columns = space_[m_ + 1];
    const int64_t depth = space_[m_ + 2];
    if (rows * columns * depth < 1 << 16 || (!b_.is_transposed && slicing.library_threads == 1)) return;
    dnnl::post_ops post_ops;
    if (alpha_ != 1) post_ops.append_eltwise(dnnl::algorithm::eltwise_linear, alpha_, 0);
    if (beta_ != 0) post_ops.append_sum();
    const dnnl::matmul::primitive_desc descriptor(cpu_engine(), a_.desc(rows, depth), b_.desc(depth, columns),
                                                  c_.desc(rows, columns), attributes(post_ops), true);
    if (!descriptor || !std::string_view(descriptor.impl_info_str()).starts_with("brg")) return;
    implementation = descriptor.impl_info_str();
    primitives_[rows] = Primitive(descriptor, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}, slicing.parts);
    scratch_bytes = std::max(scratch_bytes, primitives_[rows].scratch_bytes());
  }

  void multiply(const runtime::StageContext& context, const int64_t* point, int64_t rows) const {
    float* a = a_.at(point, context);
    float* b = b_.at(point, context);
    float* c = c_.at(point, context);
    if (const auto primitive = primitives_.find(rows); primitive != primitives_.end())
      return primitive->second.run(context, {a, b, c});
    const int64_t depth = space_[m_ + 2];
    if (!walks_depth_in_blocks_) return sgemm(rows, depth, a, a_.leading, b, beta_, c);
    for (int64_t k = 0; k < depth; k += depth_block) {
      const int64_t count = std::min(depth_block, depth - k);
      const float* block = a + k * a_.leading;
      int64_t leading = a_.leading;
      if (respaces_a_) {
        auto* const copy = reinterpret_cast<float*>(context.scratch);
        leading = respaced(rows);
        for (int64_t i = 0; i < count; ++i) std::copy_n(block + i * a_.leading, rows, copy + i * leading);
        block = copy;
      }
      sgemm(rows, count, block, leading, b + k * b_.leading, k == 0 ? beta_ : 1, c);
    }
  }

  void sgemm(int64_t rows, int64_t depth, const float* a, int64_t a_leading, const float* b, float beta,
             float* c) const {
    dnnl::error::wrap_c_api(
        dnnl_sgemm(a_.is_transposed ? 'T' : 'N', b_.is_transposed ? 'T' : 'N', rows, space_[m_ + 1], depth,
                   alpha_, a, a_leading, b, b_.leading, beta, c, c_.leading),
        "oneDNN could not multiply matrices");
  }

  // A weight gradient reads A across its rows. That goes faster a block at a time, and rows that lie a
  // multiple of 4 kB apart compete for the same cache sets unless they are copied closer.
  void plan_blocks(int64_t rows, const runtime::Slicing& slicing) {
    walks_depth_in_blocks_ = a_.is_transposed && !b_.is_transposed && slicing.library_threads == 1;
    respaces_a_ = walks_depth_in_blocks_ && a_.leading % 1024 == 0 && space_[m_ + 1] >= 128 && rows <= 1024;
    if (respaces_a_) scratch_bytes = depth_block * respaced(rows) * lane_bytes;
  }
  static int64_t respaced(int64_t rows) { return round_up(rows, 32) + 16; }

  static constexpr int64_t depth_block = 256;

  ir::Extents space_;
  size_t m_;  // The iterators before it are batch axes.
  Matrix a_;
  Matrix b_;
  Matrix c_;
  float alpha_;
  float beta_;
  bool walks_depth_in_blocks_ = false;
  bool respaces_a_ = false;
  std::vector<ir::Extents> points_;
  std::map<int64_t, Primitive> primitives_;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_matmul_stage(const ir::Assignment& assignment,
                                                  const runtime::Slicing& slicing) {
  return std::make_unique<MatmulStage>(assignment, slicing);
}

}  // namespace graft::cpu
