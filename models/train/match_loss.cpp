#include "models/train/match_loss.h"

#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "models/train/search_scores.h"
#include "ops/arithmetic.h"
#include "ops/einsum.h"
#include "ops/fill.h"
#include "ops/loss.h"
#include "ops/reduce.h"
#include "ops/reshape.h"

namespace graft {
namespace {

// n|n, with 1 where the row's integer is the column's.
Tensor equal_pairs(const Tensor& of_rows, const Tensor& of_columns) {
  const Size n = of_rows.size(0);
  const Tensor down = reshape(of_rows, Shape{.batch = {n}, .output = {1}});
  const Tensor across = reshape(of_columns, Shape{.batch = {1}, .output = {n}});
  return equal(down, across);
}

// Above 0 where the column's match is no negative for the row's text. A row's own match always competes.
Tensor false_negatives(const EmbeddedPairs& pairs, const Tensor& rows) {
  const Tensor same_text = equal_pairs(pairs.text_ids, pairs.text_ids);
  const Tensor same_match = equal_pairs(pairs.match_ids, pairs.match_ids);
  // Counts the rows k that have the text of row i and the match of row j.
  const Tensor is_paired = einsum("i|k; k|j => i|j", same_text, same_match);
  const Tensor is_the_text = equal_pairs(pairs.text_ids, pairs.match_ids);
  const Tensor is_another_row = 1 - equal_pairs(rows, rows);
  return (is_paired + is_the_text) * is_another_row;
}

}  // namespace

Tensor match_loss(const EmbeddedPairs& pairs) {
  const Tensor rows = arange(pairs.texts.graph(), {.batch = {pairs.texts.size(0)}});
  const Tensor hidden = false_negatives(pairs, rows);
  const Tensor texts = unit_rows(pairs.texts);
  const Tensor matches = unit_rows(pairs.matches);
  return cross_entropy(match_logits(texts, matches, hidden), rows);
}

Objective match_objective(const EmbeddedPairs& pairs, Mode mode) {
  Objective objective = match_loss(pairs).named("loss");
  // Rows affect each other, so parts of a step are joined only as means over a count that is given.
  objective.count = sum(pairs.text_ids >= 0);
  if (mode == Mode::train) return objective;

  objective.collected["texts"] = unit_rows(pairs.texts);
  objective.collected["matches"] = unit_rows(pairs.matches);
  objective.collected["text_ids"] = pairs.text_ids;
  objective.collected["match_ids"] = pairs.match_ids;
  objective.score_collected = [options = pairs.texts.graph().options()](const Collected& all) {
    return score_search({.texts = all.at("texts"),
                         .matches = all.at("matches"),
                         .text_ids = all.at("text_ids"),
                         .match_ids = all.at("match_ids")},
                        options);
  };
  return objective;
}

std::optional<std::string> note_on_negatives(int64_t batch, int64_t accumulate, int ranks) {
  const int64_t together = batch / ranks;
  if (together < 2) {
    throw Error(text("a text's negatives are the other matches in its batch, so ", option_text("batch"),
                     " must be at least ", 2 * ranks, ranks > 1 ? ": 2 for each rank" : ""));
  }
  if (accumulate == 1 && ranks == 1) return std::nullopt;
  return text("a text's negatives come from the ", together,
              " pairs that are computed with it, not from all ", batch * accumulate,
              " of its step; only a larger ", option_text("batch"), " gives more");
}

}  // namespace graft
