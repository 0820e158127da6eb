#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/cpu/onednn/primitive.h"
#include "framework/ir/convolution.h"

namespace graft::cpu {

dnnl::memory::desc as_stored(ir::Convolution::View view);

/// A slice of a convolution's image or of its features, as every pass wants it: channels-last. If it lies
/// otherwise, the pass gets a copy, which is reordered on the way in or out.
class Activations {
 public:
  enum class Role : uint8_t { read, written };

  Activations() = default;
  Activations(ir::Convolution::View view, int64_t samples, Role role, size_t parts);

  const dnnl::memory::desc& desc() const { return desc_; }
  int64_t reorder_scratch_bytes() const { return reorder_.scratch_bytes(); }
  /// Puts the copy, if there is one, at this offset of the scratch memory. Returns where it ends.
  int64_t place_copy(int64_t offset);

  /// Returns what to give the pass.
  float* before_pass(const runtime::StageContext& context, runtime::Slice slice) const;
  void after_pass(const runtime::StageContext& context, runtime::Slice slice) const;

 private:
  float* stored(const runtime::StageContext& context, runtime::Slice slice) const;
  float* copy(const runtime::StageContext& context) const;

  ir::Convolution::View view_;
  Role role_ = Role::read;
  dnnl::memory::desc desc_;
  Primitive reorder_;
  int64_t copy_offset_ = 0;
};

/// The image and the features of one pass, for slices of one size.
struct ActivationPair {
  struct Pointers {
    float* image;
    float* features;
  };

  ActivationPair() = default;
  ActivationPair(const ir::Convolution& form, ir::Engine pass, int64_t samples, size_t parts);

  /// The pass uses this much at the start of the scratch memory, where the reorders work too. The copies
  /// follow. Returns where they end.
  int64_t place_copies(int64_t pass_bytes);

  Pointers before_pass(const runtime::StageContext& context, runtime::Slice slice) const;
  void after_pass(const runtime::StageContext& context, runtime::Slice slice) const;

  Activations image;
  Activations features;
};

}  // namespace graft::cpu
