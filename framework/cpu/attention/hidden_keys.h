#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "framework/cpu/attention/passes.h"
#include "framework/ir/attention.h"
#include "framework/ir/functions.h"

namespace graft::cpu::attention {

/// Finds the keys that a strip can skip, whatever code masks its scores.
///
/// Where the masked scores are -inf, each sum gets only zeros. That is proved once, for all operands whose
/// magnitudes are below `moderate`: 0 times NaN is not 0. A strip that skips keys must check those operands.
/// That would take a step on a long cache as long as to use them, so its proof assumes nothing of keys and
/// values: it holds for scores that a `select` replaces, and weights that meet the values in a `nonzero_mul`.
class HiddenKeys {
 public:
  /// No product of two such numbers, nor a head's sum of those, comes near overflow.
  static constexpr float moderate = 0x1p40F;

  struct Operand {
    ir::Access access;
    ir::Extents space;

    bool operator==(const Operand&) const = default;
  };

  /// Nothing if no proof is found.
  static std::optional<HiddenKeys> of(const std::vector<Pass>& passes, const ir::Attention& form,
                                      const ir::ClosedFunction& code);

  /// The operands that must be moderate before this pass may skip keys.
  const std::vector<Operand>& assumed_moderate(size_t pass) const { return assumed_moderate_[pass]; }

  /// Strips of the same queries see the same keys if their points have the same number.
  int64_t mask_number(const int64_t* point) const;

  /// All keys outside the range are hidden from these many queries, from the point's on. It has whole tiles.
  runtime::Slice visible(const int64_t* point, int64_t queries, const runtime::StageContext& context) const;

 private:
  struct Tile;

  HiddenKeys(const ir::Attention& form, const ir::ClosedFunction& code);

  bool prove_for(const std::vector<Pass>& passes, size_t masking);
  bool is_hidden(const Tile& tile, const runtime::StageContext& context) const;

  ir::Attention form_;
  ir::Nodes nodes_;
  std::set<ir::NodeId> locals_;
  /// The statements up to the one that writes the masked scores.
  runtime::Nest masking_;
  std::vector<size_t> mask_axes_;
  std::vector<std::vector<Operand>> assumed_moderate_;
};

}  // namespace graft::cpu::attention
