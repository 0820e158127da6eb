#include "models/train/match_loss.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "graft.h"
#include "models/train/search_scores.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

/// Texts and matches as points on a circle, so that a cosine is that of the difference of two angles.
struct Angles {
  std::vector<double> of_id;
  std::vector<int32_t> text_ids;
  std::vector<int32_t> match_ids;

  int64_t pairs() const { return std::ssize(text_ids); }

  std::vector<float> points(const std::vector<int32_t>& ids, double radius = 1) const {
    std::vector<float> all;
    for (const int32_t id : ids) {
      all.push_back(static_cast<float>(radius * std::cos(of_id[id])));
      all.push_back(static_cast<float>(radius * std::sin(of_id[id])));
    }
    return all;
  }

  /// The cross-entropy of one row against these other texts.
  double loss_of(size_t row, const std::vector<int32_t>& rivals) const {
    const auto logit = [&](int32_t id) { return 20 * std::cos(of_id[text_ids[row]] - of_id[id]); };
    double odds = 0;
    for (const int32_t rival : rivals) odds += std::exp(logit(rival) - logit(match_ids[row]));
    return std::log1p(odds);
  }

  double batch_loss() const {
    const Graph g;
    const Shape rows{.batch = {pairs()}, .output = {2}};
    const Shape ids{.batch = {pairs()}};
    return evaluate(match_loss({.texts = g.constant(rows, points(text_ids, 3)),
                                .matches = g.constant(rows, points(match_ids, 0.5)),
                                .text_ids = g.constant(ids, text_ids),
                                .match_ids = g.constant(ids, match_ids)}))[0];
  }

  Scores search() const {
    return score_search({.texts = Array(points(text_ids), {pairs(), 2}),
                         .matches = Array(points(match_ids), {pairs(), 2}),
                         .text_ids = Array(text_ids, {pairs()}),
                         .match_ids = Array(match_ids, {pairs()})},
                        {.threads = 1});
  }
};

const std::vector<double> close_angles{0, 0.1, 0.25, 0.3, 0.45, 0.6, 0.7};

TEST(MatchLoss, TakesTheOtherMatchesAsNegatives) {
  const Angles batch{.of_id = close_angles, .text_ids = {0, 1, 2}, .match_ids = {3, 4, 5}};
  const double sum = batch.loss_of(0, {4, 5}) + batch.loss_of(1, {3, 5}) + batch.loss_of(2, {3, 4});
  EXPECT_NEAR(batch.batch_loss(), sum / 3, 1e-5);
}

TEST(MatchLoss, NoRepeatedTextIsANegative) {
  // Text 0 has the matches 3 and 4, which texts 1 and 2 share. The last row's match is text 0.
  const Angles batch{.of_id = close_angles, .text_ids = {0, 0, 1, 2, 6}, .match_ids = {3, 4, 3, 4, 0}};
  const double sum = batch.loss_of(0, {}) + batch.loss_of(1, {}) + batch.loss_of(2, {4, 4, 0}) +
                     batch.loss_of(3, {3, 3, 0}) + batch.loss_of(4, {3, 4, 3, 4});
  EXPECT_NEAR(batch.batch_loss(), sum / 5, 1e-5);
}

TEST(MatchLoss, ATextMayBeItsOwnMatch) {
  const Angles batch{.of_id = close_angles, .text_ids = {0, 1}, .match_ids = {0, 1}};
  EXPECT_NEAR(batch.batch_loss(), batch.loss_of(0, {1}), 1e-5);
}

TEST(MatchLoss, SaysWhatPartsOfAStepDoToTheNegatives) {
  EXPECT_EQ(note_on_negatives(32, 1, 1), std::nullopt);
  EXPECT_THAT(note_on_negatives(32, 4, 2).value_or(""), ::testing::HasSubstr("from the 16 pairs"));
  EXPECT_REFUSED(note_on_negatives(1, 8, 1), "must be at least 2");
  EXPECT_REFUSED(note_on_negatives(4, 1, 3), "must be at least 6");
}

TEST(SearchScores, CountEachMatchOnceAndPassOverATextsOtherMatches) {
  // Text 0 is nearest to 1, and then to its other match 2. Text 6 is nearer to 2 than to its own 1.
  const Angles all{.of_id = close_angles, .text_ids = {0, 0, 6, 5}, .match_ids = {1, 2, 1, 2}};
  const Scores scores = all.search();
  EXPECT_EQ(scores.at("recall_at_1"), 0.75);
  EXPECT_EQ(scores.at("recall_at_10"), 1);
  EXPECT_NEAR(scores.at("loss"), (all.loss_of(2, {2}) + all.loss_of(3, {1})) / 4, 1e-5);
}

TEST(SearchScores, RankOverAllBlocks) {
  // Matches lie evenly on a circle. Text i lies a little past match i + i % 8, which gives its own the rank
  // 2 * (i % 8) + 1.
  constexpr int32_t matches = 64;
  constexpr int32_t pairs = 2048 + 8;
  const double step = 2 * std::numbers::pi / matches;
  Angles all;
  for (int32_t match = 0; match < matches; ++match) all.of_id.push_back(match * step);
  for (int32_t row = 0; row < pairs; ++row) {
    all.text_ids.push_back(matches + row);
    all.match_ids.push_back(row % matches);
    all.of_id.push_back((row % matches + row % 8 + 0.25) * step);
  }
  const Scores scores = all.search();
  EXPECT_EQ(scores.at("recall_at_1"), 1.0 / 8);
  EXPECT_EQ(scores.at("recall_at_10"), 5.0 / 8);
}

TEST(SearchScores, ACollapsedModelFindsNothing) {
  const Angles all{.of_id = {0, 0, 0, 0}, .text_ids = {0, 1}, .match_ids = {2, 3}};
  EXPECT_EQ(all.search().at("recall_at_1"), 0);
}

}  // namespace
}  // namespace graft::test
