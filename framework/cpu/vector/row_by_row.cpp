#include "framework/cpu/vector/row_by_row.h"

#include <cstdint>
#include <utility>

namespace graft::cpu {
namespace {

class RowByRowStage : public runtime::Stage {
 public:
  explicit RowByRowStage(std::unique_ptr<Stage> for_one_row) : for_one_row_(std::move(for_one_row)) {
    scratch_bytes = for_one_row_->scratch_bytes;
    implementation = for_one_row_->implementation;
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    for (int64_t row = slice.begin; row < slice.begin + slice.count; ++row)
      for_one_row_->run(context, {.begin = row, .count = 1});
  }

 private:
  std::unique_ptr<Stage> for_one_row_;
};

}  // namespace

std::unique_ptr<runtime::Stage> row_by_row(std::unique_ptr<runtime::Stage> for_one_row) {
  return std::make_unique<RowByRowStage>(std::move(for_one_row));
}

}  // namespace graft::cpu
