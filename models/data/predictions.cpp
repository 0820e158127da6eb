#include "models/data/predictions.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/io/csv.h"
#include "framework/io/folder_files.h"

namespace graft {
namespace {

void check_task(const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::next_token) {
    throw Error(
        "a model of the next token has no prediction for each row; generate text with it, or evaluate it");
  }
  if (preprocessing.task == Task::embed) {
    throw Error(
        "a model without a head has no prediction, and heads for words, spans or masks are not read; "
        "embed with it, or train a head on it first");
  }
}

void require_finite_outputs(std::span<const float> outputs) {
  if (std::ranges::all_of(outputs, [](float output) { return std::isfinite(output); })) return;
  throw Error("the model's output is not finite; its training may have diverged");
}

std::vector<double> sigmoids_of(std::span<const float> logits) {
  std::vector<double> chances;
  for (const double logit : logits) chances.push_back(1 / (1 + std::exp(-logit)));
  return chances;
}

std::vector<double> softmax_of(std::span<const float> logits) {
  const double largest = std::ranges::max(logits);
  std::vector<double> shares;
  for (const double logit : logits) shares.push_back(std::exp(logit - largest));
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

Prediction likeliest_class(const Preprocessing& preprocessing, std::span<const float> logits) {
  const std::vector<std::string>& names = preprocessing.class_names;
  const size_t best = std::ranges::max_element(logits) - logits.begin();
  const std::vector<double> scores = is_multi_label(preprocessing) ? sigmoids_of(logits) : softmax_of(logits);
  return {
      .label = best < names.size() ? names[best] : text(best), .probability = scores[best], .scores = scores};
}

std::string class_cells(const Preprocessing& preprocessing, std::span<const float> logits) {
  const Prediction best = likeliest_class(preprocessing, logits);
  return text(csv_text_cell(best.label), ',', best.probability);
}

// The output has the digits of an f32, and a mean far above the deviation puts more in front of them. With
// the mean 1700000000 and the deviation 10, an f32's digits alone would give the same for every row.
std::string value_cell(const Scaling& scaling, float output) {
  constexpr double f32_digits = 8;
  constexpr double f64_digits = 17;
  constexpr double first_with_exponent = 1e5;  // `text` writes it as 1e+05.

  const double value = scaling.undo(output);
  const double size = std::abs(value);
  const double spread = scaling.deviation * std::max(1.0F, std::abs(output));
  const bool f32_is_enough = size <= spread && size < first_with_exponent;
  if (!std::isfinite(value) || f32_is_enough) return text(value);

  const double significant_digits = f32_digits + std::log10(size / spread);
  const double whole_digits = 1 + std::log10(size);
  const double wanted = std::max(significant_digits, whole_digits);
  const int digits = static_cast<int>(std::min(f64_digits, std::max(f32_digits, wanted)));
  std::array<char, 32> cell{};
  const auto written =
      std::to_chars(cell.data(), cell.data() + cell.size(), value, std::chars_format::general, digits);
  return {cell.data(), written.ptr};
}

std::string value_cells(const Preprocessing& preprocessing, std::span<const float> outputs) {
  std::vector<std::string> cells;
  for (const float output : outputs)
    cells.push_back(value_cell(preprocessing.output_scaling(cells.size()), output));
  return join(cells, ",");
}

}  // namespace

bool is_multi_label(const Preprocessing& preprocessing) {
  const auto config = preprocessing.files.find(config_file);
  if (!preprocessing.target.empty() || config == preprocessing.files.end()) return false;
  return config->second.find(R"("multi_label_classification")") != std::string::npos;
}

Prediction prediction_of(const Preprocessing& preprocessing, std::span<const float> outputs) {
  check_task(preprocessing);
  if (outputs.empty() || std::ssize(outputs) != preprocessing.outputs)
    throw Error(text("a prediction takes ", preprocessing.outputs, " outputs, not ", outputs.size()));
  require_finite_outputs(outputs);
  if (preprocessing.task == Task::classify) return likeliest_class(preprocessing, outputs);
  Prediction values;
  for (const float output : outputs)
    values.scores.push_back(preprocessing.output_scaling(values.scores.size()).undo(output));
  return values;
}

std::string prediction_header(const Preprocessing& preprocessing, bool with_files) {
  check_task(preprocessing);
  const char* const ending = with_files ? ",file\n" : "\n";
  if (preprocessing.task == Task::classify) return text("prediction,probability", ending);
  if (preprocessing.outputs == 1) return text("prediction", ending);
  std::string header = "prediction_1";
  for (int64_t output = 2; output <= preprocessing.outputs; ++output) header += text(",prediction_", output);
  return header + ending;
}

std::string prediction_rows(const Preprocessing& preprocessing, std::span<const float> outputs,
                            std::span<const std::string> files) {
  check_task(preprocessing);
  const int64_t width = preprocessing.outputs;
  if (width < 1 || std::ssize(outputs) % width != 0) {
    throw Error(text(outputs.size(), " numbers do not make predictions of ", width, " outputs each"));
  }
  require_finite_outputs(outputs);
  const int64_t samples = std::ssize(outputs) / width;
  if (!files.empty() && std::ssize(files) < samples)
    throw Error(text(files.size(), " files are too few for ", samples, " predictions"));
  std::string rows;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const std::span<const float> row = outputs.subspan(sample * width, width);
    rows += preprocessing.task == Task::classify ? class_cells(preprocessing, row)
                                                 : value_cells(preprocessing, row);
    if (!files.empty()) rows += ',' + csv_text_cell(files[sample]);
    rows += '\n';
  }
  return rows;
}

}  // namespace graft
