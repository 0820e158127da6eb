#include "framework/cpu/int8/quantise_stage.h"

#include <algorithm>
#include <array>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/cpu/matmul/matrix_start.h"
#include "framework/ir/quantise.h"

namespace graft::cpu {
namespace {

static_assert(ir::quantised_panel_rows % int8::panel_rows == 0);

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
              .row_bytes = nodes[quantisation.values.node].dims.back()} {
    scratch_bytes = int8::scratch_bytes(form_);
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    // A slice that begins within a panel first finishes that one.
    const int64_t in_panel = form_.in_panels ? slice.begin % int8::panel_rows : 0;
    const int64_t to_finish = in_panel == 0 ? 0 : std::min(int8::panel_rows - in_panel, slice.count);
    quantise_slice(context, {.begin = slice.begin, .count = to_finish}, in_panel);
    quantise_slice(context, {.begin = slice.begin + to_finish, .count = slice.count - to_finish}, 0);
  }

 private:
  void quantise_slice(const runtime::StageContext& context, runtime::Slice rows, int64_t in_panel) const {
    if (rows.count == 0) return;
    const std::array<int64_t, 4> point{rows.begin};
    int8::Quantising job = form_;
    job.rows = rows.count;
    job.source = source_.at(point.data(), context);
    std::byte* const panel = values_.at(point.data(), context) - in_panel * job.row_bytes;
    job.values = panel + in_panel * int8::step_bytes;
    job.scales = scales_.at<float>(point.data(), context);
    int8::quantise(job, context.scratch);
  }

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
