#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/cpu/i64/lane_program.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {

/// A run of neighbouring points along one iterator, and the values that a program's steps have there.
struct LaneRun {
  const runtime::StageContext& context;
  std::byte* values = nullptr;
  int64_t bytes_each = 0;          ///< Of a step's value. It holds whole vectors.
  const int64_t* point = nullptr;  ///< The first.
  size_t iterator = 0;
  int64_t count = 0;

  template <class Lane>
  Lane* of(size_t step) const {
    return reinterpret_cast<Lane*>(values + static_cast<int64_t>(step) * bytes_each);
  }

  /// Calls `visit(lane, element)` for the elements that a load names.
  template <class Stored, class Visit>
  void for_each_element(const LaneStep& load, const Visit& visit) const {
    Stored* const first = context[load.node].at<Stored>(runtime::evaluate(load.affine, point, context));
    const int64_t stride = load.affine.scale(iterator);
    const int64_t lanes = count;  // A copy, which no store can alias.
    if (load.args.empty()) {
      for (int64_t lane = 0; lane < lanes; ++lane) visit(lane, first[lane * stride]);
    } else {
      const int64_t* const offsets = of<int64_t>(load.args.front());
      for (int64_t lane = 0; lane < lanes; ++lane) visit(lane, first[lane * stride + offsets[lane]]);
    }
  }
};

/// Computes all steps, in order. Throws OverflowFault and IndexFault.
void compute_lanes(const LaneProgram& program, const LaneRun& lanes);

/// Then joins the right side into the target. Throws OverflowFault.
void store_lanes(const LaneProgram& program, const LaneRun& lanes);

}  // namespace graft::cpu
