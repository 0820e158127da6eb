#include "models/train/batched_forward.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "framework/base/rounding.h"
#include "models/train/memory_check.h"
#include "models/train/sampler.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// Among so many, most texts find a batch's worth of their own length. Their rows take some tens of megabytes.
constexpr int64_t texts_sorted_together = 16'384;
// About all the shapes that `batch_shapes` gives. The plans share their arena and the weights.
constexpr size_t forward_plans = 128;

}  // namespace

BatchedForward::BatchedForward(const Model& model, const std::vector<Field>& fields,
                               const std::function<Tensor(const Inputs&)>& forward)
    : longest_text_(model.settings().context),
      inputs_(model.graph(), fields),
      rows_(forward(inputs_)),
      routine_(model.graph().compile({.max_plans = forward_plans, .round_sizes = false}, rows_)) {}

BatchLimits BatchedForward::limits_for(const Dataset& data, const ForwardOptions& options) {
  const bool has_texts = inputs_.has("mask");
  const int64_t together = std::min(data.size(), has_texts ? texts_sorted_together : usual_batch);
  BatchLimits limits{.texts = options.batch.value_or(together), .length = longest_text_};
  const Graph graph = rows_.graph();
  if (graph.options().memory == 0) return limits;

  int64_t longest = 1;
  for (int64_t sample = 0; sample < data.size(); ++sample)
    longest = std::max(longest, data.length_of(sample));
  const int64_t samples = std::min({data.size(), limits.texts, divide_up(limits.tokens, longest)});
  const BatchMemory memory =
      fit_in_memory({.graph = graph,
                     .data = data,
                     .samples = samples,
                     .inputs = inputs_,
                     .routine = [&](bool /*for_parts*/) -> Routine& { return routine_; },
                     .other_bytes = together * width() * size_of(rows_.type())});
  require_fit(graph, memory);
  if (!has_texts) limits.texts = memory.samples;
  if (memory.samples < samples) limits.tokens = memory.samples * longest;
  return limits;
}

void BatchedForward::run(const Dataset& data, const UseRows& use, const ForwardOptions& options) {
  OptionChecks("batches").at_least("batch", options.batch.value_or(1), 1);
  if (data.size() == 0) return;
  const BatchLimits limits = limits_for(data, options);
  if (inputs_.has("mask")) {
    for (int64_t first = 0; first < data.size(); first += texts_sorted_together) {
      const int64_t count = std::min(texts_sorted_together, data.size() - first);
      use(rows_of(read_texts(data, first, count, options), limits, options));
    }
    return;
  }
  Sampler sampler(data, {.batch = limits.texts});
  sampler.for_each_batch([&](const Batch& samples) {
    if (options.on_load) options.on_load(samples);
    routine_.run(inputs_.bind(samples));
    if (options.on_computed) options.on_computed(samples.size());
    use(routine_.floats(rows_));
  });
}

std::vector<BatchedForward::Text> BatchedForward::read_texts(const Dataset& data, int64_t first,
                                                             int64_t count, const ForwardOptions& options) {
  std::vector<Text> texts;
  texts.reserve(count);
  Batch one(data);
  for (int64_t sample = first; sample < first + count; ++sample) {
    one.load({&sample, 1});
    if (options.on_load) options.on_load(one);
    const int64_t length = std::ranges::count(one["mask"].ints, 1);
    const auto unpadded = [&](std::string_view field) {
      const std::vector<int32_t>& padded = one[field].ints;
      return std::vector(padded.begin(), padded.begin() + length);
    };
    texts.push_back({.ids = unpadded("x"), .types = unpadded("types")});
  }
  return texts;
}

std::vector<float> BatchedForward::rows_of(const std::vector<Text>& texts, const BatchLimits& limits,
                                           const ForwardOptions& options) {
  // The longest first, and equal ones side by side.
  std::vector<size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t left, size_t right) {
    const Text& a = texts[left];
    const Text& b = texts[right];
    if (a.ids.size() != b.ids.size()) return a.ids.size() > b.ids.size();
    return std::tie(a.ids, a.types) < std::tie(b.ids, b.types);
  });

  std::vector<const Text*> distinct;
  std::vector<int64_t> lengths;
  std::vector<size_t> place_of(texts.size());  // Among the distinct ones.
  for (const size_t index : order) {
    if (distinct.empty() || *distinct.back() != texts[index]) {
      distinct.push_back(&texts[index]);
      lengths.push_back(std::ssize(texts[index].ids));
    }
    place_of[index] = distinct.size() - 1;
  }

  const int64_t row_width = width();
  std::vector<float> rows(texts.size() * row_width);
  size_t first = 0;
  auto next = order.begin();
  for (const BatchShape& shape : batch_shapes(lengths, limits)) {
    const std::span<const float> results =
        run_padded(std::span(distinct).subspan(first, shape.texts), shape.length);
    const auto first_of_batch = next;
    for (; next != order.end() && place_of[*next] < first + shape.texts; ++next) {
      const std::span<const float> row = results.subspan((place_of[*next] - first) * row_width, row_width);
      std::ranges::copy(row, &rows[*next * row_width]);
    }
    first += shape.texts;
    if (options.on_computed) options.on_computed(next - first_of_batch);
  }
  return rows;
}

std::span<const float> BatchedForward::run_padded(std::span<const Text* const> texts, int64_t length) {
  const std::array<int64_t, 2> dims{std::ssize(texts), length};
  std::vector<int32_t> ids(texts.size() * length);
  std::vector<int32_t> mask(ids.size());
  std::vector<int32_t> types(ids.size());
  for (size_t row = 0; row < texts.size(); ++row) {
    const Text& text = *texts[row];
    std::ranges::copy(text.ids, &ids[row * length]);
    std::ranges::copy(text.types, &types[row * length]);
    std::fill_n(&mask[row * length], text.ids.size(), 1);
  }
  routine_.run({{inputs_["x"], ids, dims}, {inputs_["mask"], mask, dims}, {inputs_["types"], types, dims}});
  return routine_.floats(rows_);
}

}  // namespace graft
