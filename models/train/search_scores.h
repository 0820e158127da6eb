#pragma once

#include "framework/io/array.h"
#include "framework/tensor/graph.h"
#include "models/train/objective.h"

namespace graft {

/// Each row of [n, width] at length 1. A row of zeros stays so.
Tensor unit_rows(const Tensor& rows);

/// For unit rows [n, width] and [m, width]: 20 times their cosines, as n|m, and -inf where `hidden` is not 0.
Tensor match_logits(const Tensor& texts, const Tensor& matches, const Tensor& hidden);

/// As `EmbeddedPairs`, for a whole data set. The embeddings have length 1.
struct SearchedPairs {
  Array texts;
  Array matches;
  Array text_ids;
  Array match_ids;
};

/// Searches all distinct matches for each pair's text. "recall_at_1" and "recall_at_10" are the shares of the
/// pairs whose own match is among that many nearest, and "loss" is the cross-entropy of picking it. A tie
/// counts against the own match. The text's other matches, and the text itself, do not compete.
///
/// It holds the similarities of a few texts at a time, in a graph of its own with these options.
Scores score_search(const SearchedPairs& pairs, GraphOptions options);

}  // namespace graft
