#include "models/train/class_report.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "framework/base/error.h"

namespace graft {
namespace {

constexpr const char* collected_labels = "class_labels";
constexpr const char* collected_predictions = "class_predictions";

/// The number of samples for each label and prediction that occur together.
using PairCounts = std::map<std::pair<int32_t, int32_t>, int64_t>;

double share_or_zero(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::vector<ClassScores> classes_in(const PairCounts& counts, std::span<const std::string> names) {
  std::map<int32_t, ClassScores> by_label;
  for (const auto& [pair, count] : counts) {
    const auto [label, prediction] = pair;
    by_label[label].count += count;
    by_label[prediction].predicted += count;
    if (label == prediction) by_label[label].right = count;
  }
  std::vector<ClassScores> classes;
  for (auto& [label, scores] : by_label) {
    scores.label = label;
    scores.name = static_cast<size_t>(label) < names.size() ? names[label] : text(label);
    classes.push_back(std::move(scores));
  }
  return classes;
}

std::vector<Confusion> confusions_in(const PairCounts& counts, const std::vector<ClassScores>& classes) {
  const auto place_of = [&](int32_t label) -> size_t {
    return std::ranges::lower_bound(classes, label, {}, &ClassScores::label) - classes.begin();
  };
  std::vector<Confusion> confusions;
  for (const auto& [pair, count] : counts) {
    const auto [label, prediction] = pair;
    if (label == prediction) continue;
    confusions.push_back({.actual = place_of(label), .predicted = place_of(prediction), .count = count});
  }
  std::ranges::stable_sort(confusions, std::greater(), &Confusion::count);
  return confusions;
}

std::vector<int32_t> integers_in(const Array& array) {
  std::vector<int32_t> integers(array.count());
  array.read(0, integers);
  return integers;
}

}  // namespace

double ClassScores::precision() const { return share_or_zero(right, predicted); }
double ClassScores::recall() const { return share_or_zero(right, count); }
double ClassScores::f1() const { return share_or_zero(2 * right, count + predicted); }

double ClassReport::macro_f1() const {
  double total = 0;
  for (const ClassScores& scores : classes) total += scores.f1();
  return classes.empty() ? 0 : total / static_cast<double>(classes.size());
}

ClassReport class_report(std::span<const int32_t> labels, std::span<const int32_t> predictions,
                         std::span<const std::string> class_names) {
  if (labels.size() != predictions.size())
    throw Error(text("there are ", labels.size(), " labels, but ", predictions.size(), " predictions"));
  PairCounts counts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] >= 0) ++counts[{labels[i], predictions[i]}];
  }
  ClassReport report;
  report.classes = classes_in(counts, class_names);
  report.confusions = confusions_in(counts, report.classes);
  return report;
}

void collect_classes(Objective& objective, const Tensor& labels, const Tensor& predictions) {
  objective.collected[collected_labels] = labels;
  objective.collected[collected_predictions] = predictions;
  objective.score_collected = [earlier = objective.score_collected](const Collected& rows) {
    Scores scores = earlier ? earlier(rows) : Scores{};
    scores["macro_f1"] = class_report(rows).value().macro_f1();
    return scores;
  };
}

std::optional<ClassReport> class_report(const Collected& rows, std::span<const std::string> class_names) {
  if (!rows.contains(collected_labels)) return std::nullopt;
  const std::vector<int32_t> labels = integers_in(rows.at(collected_labels));
  const std::vector<int32_t> predictions = integers_in(rows.at(collected_predictions));
  return class_report(labels, predictions, class_names);
}

}  // namespace graft
