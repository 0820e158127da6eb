#include "framework/cpu/int8/quantise_stage.h"

#include <array>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/cpu/matmul/matrix_start.h"
#include "framework/ir/quantise.h"

namespace graft::cpu {
namespace {

static_assert(ir::quantised_panel_rows % int8::panel_rows == 0);
static_assert(ir::spare_row_bytes(ir::QuantisedOrder::panels) == int8::step_bytes);

class QuantiseStage : public runtime::Stage {
 public:
  QuantiseStage(const ir::Quantisation& quantisation, const ir::Nodes& nodes)
      : source_(quantisation.source.access, nodes),
        values_(quantisation.values, nodes),
        scales_(quantisation.scales, nodes),
        form_{.depth = quantisation.source.columns,
              .levels = quantisation.levels,
              .type = nodes[quantisation.source.access.node].type,
              .row_stride = quantisation.source.row_stride,
              .depth_stride = quantisation.source.column_stride,
              .in_panels = quantisation.order == ir::QuantisedOrder::panels,
              .row_bytes = ir::stride_along(quantisation.values, 0)} {
    scratch_bytes = int8::scratch_bytes(form_);
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    const std::array<int64_t, 4> point{slice.begin};
    int8::Quantising job = form_;
    job.first_row = slice.begin;
    job.rows = slice.count;
    job.source = source_.at(point.data(), context);
    job.values = values_.at(point.data(), context);
    job.scales = scales_.at<float>(point.data(), context);
    int8::quantise(job, context.scratch);
  }

 private:
  MatrixStart source_;
  MatrixStart values_;
  MatrixStart scales_;
  int8::Quantising form_;  // Without its rows and addresses.
};

}  // namespace

std::unique_ptr<runtime::Stage> make_quantise_stage(const ir::ClosedFunction& code) {
  return std::make_unique<QuantiseStage>(ir::as_quantisation(code.function.body), code.nodes);
}

}  // namespace graft::cpu
