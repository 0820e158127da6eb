#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "models/train/objective.h"

namespace graft {

/// Pairs of a text and its match. Equal ids mark equal texts, on the same side or not.
struct EmbeddedPairs {
  Tensor texts;      ///< [n, width]
  Tensor matches;    ///< [n, width]
  Tensor text_ids;   ///< Integers [n]
  Tensor match_ids;  ///< Integers [n]
};

/// The cross-entropy with which each text picks its own match among those of the batch, by 20 times their
/// cosines. Another row's match is no negative for a text if it is that text itself, or if any row of the
/// batch pairs the two.
Tensor match_loss(const EmbeddedPairs& pairs);

/// That loss, to train on. In `Mode::eval` the scores are those of `score_search` on the whole data set.
Objective match_objective(const EmbeddedPairs& pairs, Mode mode);

/// What to tell a user whose step is cut into parts, as each part has only its own negatives. Throws if the
/// parts are too small to have any.
std::optional<std::string> note_on_negatives(int64_t batch, int64_t accumulate, int ranks);

}  // namespace graft
