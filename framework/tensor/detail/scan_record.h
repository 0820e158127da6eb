#pragma once

#include <vector>

#include "framework/tensor/detail/steps.h"

namespace graft::detail {

/// How a scan's tensors belong together. scan.cpp explains relays and stacks.
struct ScanRecord {
  ScopeId scope = root_scope;  ///< Of the body.
  TensorId counter = 0;
  Size length;
  int axis = 0;
  bool reversed = false;

  // One for each carry.
  std::vector<TensorId> initial;
  std::vector<TensorId> carries;  ///< As the body gets them.
  std::vector<TensorId> next_carries;
  std::vector<TensorId> relays;
  // One for each sequence.
  std::vector<TensorId> sequences;
  std::vector<TensorId> slices;
  // One for each output.
  std::vector<TensorId> outputs;  ///< As the body gives them.
  std::vector<TensorId> stacked;
};

/// Calls the visitor on each id of a tensor in a `ScanRecord`, which may be const.
template <class Record, class Visitor>
void for_each_tensor_in(Record& scan, const Visitor& visitor) {
  visitor(scan.counter);
  for (auto* list : {&scan.initial, &scan.carries, &scan.next_carries, &scan.relays, &scan.sequences,
                     &scan.slices, &scan.outputs, &scan.stacked}) {
    for (auto& id : *list) visitor(id);
  }
}

}  // namespace graft::detail
