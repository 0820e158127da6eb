#include "models/train/precision_notes.h"

#include <cstdint>
#include <optional>

#include "framework/base/option_text.h"
#include "framework/base/text.h"
#include "framework/io/dims.h"
#include "framework/parallel/replica_machine.h"

namespace graft {
namespace {

double numbers_in(const Tensor& tensor) {
  return static_cast<double>(checked_count(tensor.dims(), tensor.name()));
}

std::vector<Tensor> convolution_filters(const Model& model) {
  constexpr size_t rank_of_a_filter = 4;  // [outputs, inputs, height, width]
  std::vector<Tensor> filters = model.graph().parameters();
  std::erase_if(filters, [](const Tensor& parameter) { return parameter.rank() != rank_of_a_filter; });
  return filters;
}

// A single filter only cuts the image into patches, as in a vision transformer.
bool is_convolutional(const Model& model) { return convolution_filters(model).size() > 1; }

double patches_in_a_sample(const Model& model) {
  const std::vector<Tensor> filters = convolution_filters(model);
  if (filters.size() != 1) return 1;
  const double patch = numbers_in(filters[0]) / static_cast<double>(filters[0].dims()[0]);
  return static_cast<double>(checked_count(model.settings().input, "the input")) / patch;
}

/// The numbers in the weights of a model's linear layers, each of which a row is multiplied by.
struct LinearWeights {
  double all = 0;
  double frozen = 0;

  LinearWeights(const Model& model, const ModelWork& work) {
    for (const Linear& layer : model.linear_layers()) {
      all += numbers_in(layer.weight());
      if (!work.trains || layer.weight().is_frozen()) frozen += numbers_in(layer.weight());
    }
  }

  bool are_mostly_frozen() const { return frozen >= 0.75 * all; }
  bool are_hardly_frozen() const { return frozen < 0.1 * all; }
};

std::string precision_option(Precision precision) { return option_text("precision", to_string(precision)); }

std::optional<std::string> note_on_little_gain(const Model& model, const ModelWork& work,
                                               const scheduler::Machine& machine) {
  const Precision asked = model.graph().options().precision;
  if (asked == Precision::f32) return std::nullopt;
  const std::string option = precision_option(asked);

  if (asked == Precision::bf16 && !machine.multiplies.bf16)
    return text("this CPU has no fast bf16 instructions, so ", option, " multiplies in f32");
  if (asked == Precision::bf16 && work.rows == 0 && work.generated > 0)
    return text("generated tokens multiply in f32, so ", option, " gains only on a long prompt");
  if (is_convolutional(model)) return text("convolutions stay f32, so ", option, " gains little here");
  if (asked == Precision::int8 && LinearWeights(model, work).are_hardly_frozen()) {
    return text(option, " is for frozen weights, as with ", option_text("lora_rank"),
                "; those that are trained multiply in ", machine.multiplies.bf16 ? "bf16" : "f32");
  }
  return std::nullopt;
}

std::optional<std::string> note_on_faster_precision(const Model& model, const ModelWork& work,
                                                    const scheduler::Machine& machine) {
  // In a smaller model, what lies between the matmuls takes too much of the time.
  constexpr double least_weights = 5e6;
  // Multiply-adds in the forward code, which take two cores about ten seconds.
  constexpr double least_work = 1e12;
  // A token that is generated waits for the weights to come from memory, for as long as these would take.
  constexpr double rows_for_a_generated_token = 16;
  // Those of AVX2. Narrower vectors gain little from int8.
  constexpr int least_lanes_for_int8 = 8;

  const Precision asked = model.graph().options().precision;
  const LinearWeights weights(model, work);
  if (weights.all < least_weights || is_convolutional(model)) return std::nullopt;
  const auto matters = [&](double rows) { return rows * weights.all >= least_work; };

  const bool suits_int8 = weights.are_mostly_frozen() && machine.vector_lanes >= least_lanes_for_int8;
  const double all_rows = work.rows + rows_for_a_generated_token * work.generated;
  if (asked != Precision::int8 && suits_int8 && matters(all_rows))
    return text(precision_option(Precision::int8), " would be much faster here, and a little less exact");
  if (asked == Precision::f32 && machine.multiplies.bf16 && matters(work.rows))
    return text(precision_option(Precision::bf16), " would be much faster on this CPU, and nearly as exact");
  return std::nullopt;
}

}  // namespace

ModelWork work_on(const Model& model, const Dataset& data) {
  const auto samples = static_cast<double>(data.size());
  if (data.size() > 0 && data.length_of(0) > 0) {
    int64_t tokens = 0;
    for (int64_t sample = 0; sample < data.size(); ++sample) tokens += data.length_of(sample);
    return {.rows = static_cast<double>(tokens)};
  }
  if (!model.settings().is_language_model()) return {.rows = samples * patches_in_a_sample(model)};
  const int64_t window = data.fields().front().dims.front();
  return {.rows = samples * static_cast<double>(window)};
}

std::vector<std::string> notes_on_precision(const Model& model, const ModelWork& work) {
  const GraphOptions& options = model.graph().options();
  return notes_on_precision(model, work, machine_of(*options.replicas, options.threads));
}

std::vector<std::string> notes_on_precision(const Model& model, const ModelWork& work,
                                            const scheduler::Machine& machine) {
  std::vector<std::string> notes;
  if (const auto note = note_on_little_gain(model, work, machine)) notes.push_back(*note);
  if (const auto note = note_on_faster_precision(model, work, machine)) notes.push_back(*note);
  return notes;
}

}  // namespace graft
