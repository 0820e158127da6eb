// Walks a slice in runs of neighbouring points, and takes each run through all steps of the statement. So
// choosing a step costs little beside the loop that carries it out.
#include "framework/cpu/i64/lane_stage.h"

#include <algorithm>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/i64/lanes.h"
#include "framework/cpu/vector/iterator_range.h"
#include "framework/cpu/vector/tile_iterators.h"
#include "framework/ir/visit.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// A dozen values of this many lanes stay in the L1 cache.
constexpr int64_t most_lanes = 256;

class LaneStage : public runtime::Stage {
 public:
  LaneStage(const ir::Assignment& assignment, const ir::Nodes& nodes)
      : program_(build_lane_program(assignment, nodes)),
        space_(assignment.space),
        along_(choose_column_iterator({assignment})) {
    ir::iter(assignment, [&](const ir::Subscript& subscript) {
      if (ir::is_padded(subscript, space_)) padding_.push_back(subscript);
    });

    // The scratch memory holds each step's value, and then the point.
    const int64_t lane_bytes = size_of(ElementType::i64);
    bytes_each_ = round_up(std::min(most_lanes, space_[along_]) * lane_bytes, runtime::alignment);
    point_offset_ = std::ssize(program_.steps) * bytes_each_;
    scratch_bytes = point_offset_ + std::ssize(space_) * lane_bytes;
    implementation = "i64";
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    auto* const point = reinterpret_cast<int64_t*>(context.scratch + point_offset_);
    for (size_t i = 0; i < space_.size(); ++i) point[i] = range_of(i, slice).begin;
    LaneRun lanes{.context = context,
                  .values = context.scratch,
                  .bytes_each = bytes_each_,
                  .point = point,
                  .iterator = along_};
    do {
      point[along_] = 0;
      const IteratorRange row = without_padding(range_of(along_, slice), lanes);
      for (point[along_] = row.begin; point[along_] < row.end; point[along_] += most_lanes) {
        lanes.count = std::min(most_lanes, row.end - point[along_]);
        compute_lanes(program_, lanes);
        store_lanes(program_, lanes);
      }
    } while (go_to_next_row(point, slice));
  }

 private:
  IteratorRange range_of(size_t iterator, runtime::Slice slice) const {
    if (iterator == 0) return {.begin = slice.begin, .end = slice.begin + slice.count};
    return {.begin = 0, .end = space_[iterator]};
  }

  // The lanes' point is at the start of the row's axis.
  IteratorRange without_padding(IteratorRange row, const LaneRun& lanes) const {
    for (const ir::Subscript& subscript : padding_) {
      const int64_t base = runtime::evaluate(subscript.index, lanes.point, lanes.context);
      const int64_t scale = subscript.index.scale(along_);
      if (scale != 0) row.clip(base, scale, subscript.extent);
      if (scale == 0 && (base < 0 || base >= subscript.extent)) return {};
    }
    return row;
  }

  // The last iterator runs fastest. Returns false after the last row.
  bool go_to_next_row(int64_t* point, runtime::Slice slice) const {
    for (size_t i = space_.size(); i-- > 0;) {
      if (i == along_) continue;
      const IteratorRange range = range_of(i, slice);
      if (++point[i] < range.end) return true;
      point[i] = range.begin;
    }
    return false;
  }

  LaneProgram program_;
  ir::Extents space_;
  size_t along_;  // The iterator of the lanes.
  std::vector<ir::Subscript> padding_;
  int64_t bytes_each_ = 0;
  int64_t point_offset_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_lane_stage(const ir::Assignment& assignment, const ir::Nodes& nodes) {
  return std::make_unique<LaneStage>(assignment, nodes);
}

}  // namespace graft::cpu
