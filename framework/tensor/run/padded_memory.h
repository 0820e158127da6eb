#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "framework/compile/rows/padded_rows.h"
#include "framework/runtime/executable.h"
#include "framework/tensor/run/lower.h"

namespace graft::detail {

/// Stands between a padded plan and its caller, whose memory has only the real rows.
class PaddedMemory {
 public:
  /// Both must outlive it.
  PaddedMemory(const Lowered& lowered, runtime::Executable& executable);

  /// Tells the code the real sizes.
  void set_sizes(const SizeValues& sizes);

  bool is_padded(ir::NodeId node) const { return axis_of(node).has_value(); }
  int64_t real_elements(ir::NodeId node) const;

  /// Copies the real rows, and zeroes the rest.
  void copy_in(ir::NodeId input, const void* memory);
  void copy_out(ir::NodeId output, void* memory) const;
  /// Where the real rows of an input or an output lie, one after another.
  const void* real_rows(ir::NodeId node) const;

 private:
  struct Input {
    runtime::Buffer copy;
    const void* original = nullptr;
  };

  std::optional<compile::PaddedAxis> axis_of(ir::NodeId node) const;
  int64_t real_count(const compile::PaddedAxis& axis) const;

  const Lowered& lowered_;
  runtime::Executable& executable_;
  /// The value of each size that the code is told.
  std::map<ir::NodeId, int32_t> told_;
  std::map<ir::NodeId, Input> inputs_;
};

}  // namespace graft::detail
