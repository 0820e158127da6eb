#include "framework/cpu/vector/overflow_check.h"

#include <algorithm>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu {
namespace {

// Rounding makes gaps of a few hundred. A result that is wrong is off by 2^30 or more.
constexpr float largest_harmless_gap = 0x1p20F;

// After the stage's own scratch memory lie a table of its operands with one more entry, and the gaps that
// this names.
class CheckedStage : public runtime::Stage {
 public:
  CheckedStage(std::unique_ptr<runtime::Stage> stage, OverflowChecks checks)
      : stage_(std::move(stage)),
        checks_(std::move(checks)),
        operands_(static_cast<size_t>(checks_.gaps)),
        table_offset_(round_up(stage_->scratch_bytes, runtime::alignment)),
        gaps_offset_(table_offset_ + static_cast<int64_t>((operands_ + 1) * sizeof(runtime::Memory))) {
    scratch_bytes = gaps_offset_ + std::ssize(checks_.targets) * size_of(ElementType::f32);
    implementation = stage_->implementation;
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    auto* const gaps = reinterpret_cast<float*>(context.scratch + gaps_offset_);
    std::fill_n(gaps, checks_.targets.size(), 0.F);
    auto* const table = reinterpret_cast<runtime::Memory*>(context.scratch + table_offset_);
    std::copy_n(context.memory, operands_, table);
    table[operands_] = {.data = gaps};

    runtime::StageContext with_gaps = context;
    with_gaps.memory = table;
    stage_->run(with_gaps, slice);
    for (size_t i = 0; i < checks_.targets.size(); ++i) {
      if (gaps[i] > largest_harmless_gap) throw runtime::OverflowFault{.target = checks_.targets[i]};
    }
  }

 private:
  std::unique_ptr<runtime::Stage> stage_;
  OverflowChecks checks_;
  size_t operands_;
  int64_t table_offset_;
  int64_t gaps_offset_;
};

}  // namespace

std::unique_ptr<runtime::Stage> with_overflow_check(std::unique_ptr<runtime::Stage> stage,
                                                    const OverflowChecks& checks) {
  if (checks.targets.empty()) return stage;
  return std::make_unique<CheckedStage>(std::move(stage), checks);
}

}  // namespace graft::cpu
