#include "models/train/search_scores.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "framework/base/text.h"
#include "ops/arithmetic.h"
#include "ops/einsum.h"
#include "ops/gather.h"
#include "ops/loss.h"
#include "ops/reduce.h"
#include "ops/reshape.h"

namespace graft {
namespace {

std::vector<int32_t> ids_in(const Array& array) {
  std::vector<int32_t> ids(array.count());
  array.read(0, ids);
  return ids;
}

/// The distinct matches, in the order of their ids, so that no sum depends on the order of the pairs.
class Candidates {
 public:
  explicit Candidates(const SearchedPairs& pairs) {
    const std::vector<int32_t> text_ids = ids_in(pairs.text_ids);
    const std::vector<int32_t> match_ids = ids_in(pairs.match_ids);
    std::map<int32_t, int64_t> row_of_match;
    for (size_t row = 0; row < match_ids.size(); ++row) row_of_match.try_emplace(match_ids[row], row);

    const int64_t width = pairs.matches.dims().back();
    embeddings_.resize(row_of_match.size() * width);
    for (const auto& [id, row] : row_of_match) {
      const auto place = static_cast<int32_t>(size());
      pairs.matches.read(row * width, std::span(embeddings_).subspan(place * width, width));
      place_of_[id] = place;
      fitting_[id].insert(place);
    }
    for (size_t row = 0; row < text_ids.size(); ++row)
      fitting_[text_ids[row]].insert(place_of(match_ids[row]));
  }

  int64_t size() const { return std::ssize(place_of_); }
  std::span<const float> embeddings() const { return embeddings_; }
  int32_t place_of(int32_t match_id) const { return place_of_.at(match_id); }
  /// The places of those that are paired with this text, or are this text.
  const std::set<int32_t>& fitting(int32_t text_id) const { return fitting_.at(text_id); }

 private:
  std::vector<float> embeddings_;
  std::unordered_map<int32_t, int32_t> place_of_;
  std::unordered_map<int32_t, std::set<int32_t>> fitting_;
};

/// Adds up the scores of a block of texts at a time.
class Search {
 public:
  Search(const Graph& graph, int64_t width, int64_t candidates)
      : texts_(graph.input("texts", {.batch = {Graph::size("n")}, .output = {width}})),
        matches_(graph.input("matches", {.batch = {candidates}, .output = {width}})),
        hidden_(graph.input("hidden", {.batch = {Graph::size("n")}, .output = {candidates}})),
        own_(graph.labels("own", {.batch = {Graph::size("n")}})),
        totals_(build_totals(candidates)),
        routine_(graph.compile(totals_.at("loss"), totals_.at("recall_at_1"), totals_.at("recall_at_10"))) {}

  void add(std::span<const float> texts, std::span<const float> matches, std::span<const float> hidden,
           std::span<const int32_t> own) {
    routine_.run({{texts_, texts}, {matches_, matches}, {hidden_, hidden}, {own_, own}});
    for (const auto& [name, total] : totals_) sums_[name] += routine_.item(total);
  }

  const Scores& sums() const { return sums_; }

 private:
  std::map<std::string, Tensor> build_totals(int64_t candidates) const {
    const Tensor logits = match_logits(texts_, matches_, hidden_);
    const Tensor own_logit = gather(logits, 1, unsqueeze(own_, 1));
    // Counted from the far end, so that a tie or a NaN ranks the own match lower.
    const Tensor rank = candidates - sum(logits < own_logit, {.axes = {1}});
    std::map<std::string, Tensor> totals;
    totals["loss"] = cross_entropy(logits, own_, {.reduction = Reduction::sum});
    for (const int nearest : {1, 10}) totals[text("recall_at_", nearest)] = sum(rank <= nearest);
    return totals;
  }

  Tensor texts_;
  Tensor matches_;
  Tensor hidden_;
  Tensor own_;  ///< The place of each text's own match.
  std::map<std::string, Tensor> totals_;
  Routine routine_;
  Scores sums_;
};

int64_t texts_in_a_block(int64_t candidates) {
  // A block's similarities take 4 MB, unless its matmul would then be too thin to be quick.
  constexpr int64_t similarities = int64_t{1} << 20;
  constexpr int64_t fewest = 16;
  constexpr int64_t most = 1024;
  return std::clamp(similarities / candidates, fewest, most);
}

}  // namespace

Tensor unit_rows(const Tensor& rows) {
  constexpr double least_length = 1e-12;  // As in PyTorch's `normalize`.
  return rows / maximum(l2_norm(rows, {.axes = {1}, .keep_axes = true}), least_length);
}

Tensor match_logits(const Tensor& texts, const Tensor& matches, const Tensor& hidden) {
  // Cosines lie between -1 and 1, too close for a softmax to tell them apart. This is the usual factor.
  constexpr double scale = 20;
  const Tensor cosines = einsum("i|d; j|d => i|j", texts, matches);
  return where(hidden, -std::numeric_limits<double>::infinity(), scale * cosines);
}

Scores score_search(const SearchedPairs& pairs, GraphOptions options) {
  options.precision = Precision::f32;  // Rounding would reorder candidates that are nearly as close.
  const std::vector<int32_t> text_ids = ids_in(pairs.text_ids);
  const std::vector<int32_t> match_ids = ids_in(pairs.match_ids);
  const int64_t count = std::ssize(text_ids);
  const int64_t width = pairs.texts.dims().back();
  const Candidates candidates(pairs);
  Search search(Graph(options), width, candidates.size());

  const int64_t block = texts_in_a_block(candidates.size());
  std::vector<float> texts;
  std::vector<float> hidden;
  std::vector<int32_t> own;
  for (int64_t first = 0; first < count; first += block) {
    const int64_t rows = std::min(block, count - first);
    texts.resize(rows * width);
    pairs.texts.read(first * width, texts);
    hidden.assign(rows * candidates.size(), 0);
    own.resize(rows);
    for (int64_t row = 0; row < rows; ++row) {
      own[row] = candidates.place_of(match_ids[first + row]);
      for (const int32_t place : candidates.fitting(text_ids[first + row])) {
        if (place != own[row]) hidden[row * candidates.size() + place] = 1;
      }
    }
    search.add(texts, candidates.embeddings(), hidden, own);
  }

  Scores scores = search.sums();
  for (auto& [name, score] : scores) score /= static_cast<double>(count);
  return scores;
}

}  // namespace graft
