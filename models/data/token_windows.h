#pragma once

#include <cstdint>
#include <optional>

#include "framework/io/array.h"
#include "models/data/dataset.h"

namespace graft {

/// The target of a place that only pads a window. Losses and accuracies must leave it out.
inline constexpr int32_t padding_target = -100;

struct WindowOptions {
  int64_t context = 64;
  bool random = false;
  int64_t begin = 0;           ///< The first token to use.
  std::optional<int64_t> end;  ///< One past the last; by default all are used.
};

/// Windows over a 1-D array of token ids: "x" is i32 [context], and "y" holds the token after each.
///
/// Consecutive windows predict every token but the first exactly once; the last is padded with token 0 and
/// `padding_target`. Random windows are as many, and start wherever the batch's key puts them.
SharedDataset token_windows(Array tokens, const WindowOptions& options = {});

}  // namespace graft
