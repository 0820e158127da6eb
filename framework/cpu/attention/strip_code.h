#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "framework/cpu/attention/hidden_keys.h"
#include "framework/cpu/attention/passes.h"
#include "framework/cpu/attention/views.h"
#include "framework/ir/attention.h"
#include "framework/runtime/backend.h"

namespace graft::cpu::attention {

/// What strips are compiled from.
struct StripSource {
  const ir::ClosedFunction& code;
  const ir::Attention& form;
  const std::vector<Pass>& passes;
  /// Null if no keys are skipped.
  const HiddenKeys* hidden;
  /// How many copies there are of each shared target.
  int64_t parts;
  const runtime::Backend& backend;
  const runtime::Slicing& slicing;
};

/// An attention, compiled for strips of one size. Its members name views by their numbers.
struct StripCode {
  struct Product {
    ir::AttentionStep step = ir::AttentionStep::scores;
    size_t square = 0;
    size_t by_query = 0;
    size_t by_key = 0;
    float factor = 1;
    bool adds = true;
    bool skips_zero_weights = false;
    /// For scores, where the queries' transposed copy lies in the scratch memory.
    int64_t packed_offset = 0;
    /// Those of its matrices that no product before it has. It fetches the next strip's meanwhile.
    std::vector<size_t> fetched;
  };
  /// An operand such as a bias has its keys side by side, and vector code wants its queries so.
  struct Transposition {
    size_t from = 0;
    size_t to = 0;
  };
  struct Reset {
    size_t view = 0;
    float neutral = 0;
    /// All strips of a task add to it, so only the first resets it.
    bool is_shared = false;
  };
  /// A `Pass`, in the order in which it runs. A loop without statements is null.
  struct CompiledPass {
    std::unique_ptr<runtime::Stage> rows;
    std::vector<size_t> assumed_moderate;
    std::vector<Product> scores;
    std::vector<Transposition> transpositions;
    std::unique_ptr<runtime::Stage> pointwise;
    std::vector<Product> sums;
  };

  int64_t queries = 0;
  int64_t keys = 0;
  /// Then its squares have the keys along the lanes.
  bool has_few_queries = false;
  StripViews views;
  std::vector<Reset> resets;
  std::vector<CompiledPass> passes;
  /// That of a loop which is no machine code, if there is one.
  std::string implementation;

  /// Where things lie in the scratch memory, in bytes.
  struct Offsets {
    int64_t table = 0;
    int64_t point = 0;
    int64_t starts = 0;
    /// For one call of a loop or a matmul.
    int64_t passing = 0;
    int64_t end = 0;
  } offsets;
};

StripCode compile_strip(const StripSource& source, int64_t queries);

}  // namespace graft::cpu::attention
