#include "models/train/memory_check.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "framework/runtime/free_memory.h"
#include "framework/tensor/open_shape.h"

namespace graft {
namespace {

// Far beyond any machine. Sums stop here, so that absurd sizes cannot make them overflow.
constexpr int64_t most_bytes_counted = int64_t{1} << 58;

void add_bytes_of(const Tensor& tensor, int64_t& sum) {
  const OpenShape shape = known_shape(tensor);
  if (!shape.is_closed() || !shape.closed().elements().is_number()) return;
  const int64_t elements = std::min(shape.closed().elements().number(), most_bytes_counted);
  sum = std::min(sum + elements * size_of(tensor.type()), most_bytes_counted);
}

bool has_varying_dims(const Field& field) { return std::ranges::count(field.dims, Field::varying) > 0; }

int64_t longest_sample(const Dataset& data) {
  int64_t longest = 0;
  for (int64_t sample = 1; sample < data.size(); ++sample) {
    if (data.length_of(sample) > data.length_of(longest)) longest = sample;
  }
  return longest;
}

std::string figures_of(const MemoryNeed& need) {
  std::string figures = text("weights ", bytes_text(need.weights), ", gradients ", bytes_text(need.gradients),
                             ", optimizer state ", bytes_text(need.state));
  const auto add = [&](std::string_view purpose, const BatchMemory& batch) {
    if (batch.bytes == 0) return;
    figures += text(", ", bytes_text(batch.bytes), " to ", purpose, " a batch of ", batch.samples);
    if (batch.length > 0) figures += text(" with ", batch.length, " tokens each");
  };
  add("train on", need.training);
  add("validate", need.validation);
  return figures;
}

std::string advice_for(const MemoryNeed& need, int64_t room) {
  const bool has_room_for_batches = need.weights + need.gradients + need.state < room;
  const bool trains_most_weights = need.gradients > need.weights / 2;
  std::vector<std::string> ways;
  if (has_room_for_batches && need.training.samples > 1) {
    ways.push_back(
        text("lower ", option_text("batch"), " (", option_text("accumulate"), " can make up for it)"));
  }
  if (has_room_for_batches && need.training.length > 0) ways.push_back("lower " + option_text("context"));
  if (need.weights < room && trains_most_weights) {
    ways.push_back(
        text("train fewer weights with ", option_text("lora_rank"), " or ", option_text("freeze")));
  }
  ways.emplace_back("take a smaller model");
  return join(ways, ", or ");
}

}  // namespace

MemoryNeed stored_need(const Graph& graph) {
  MemoryNeed need;
  for (const Tensor& tensor : graph.stored()) {
    const bool is_parameter = tensor.kind() == TensorKind::parameter;
    add_bytes_of(tensor, tensor.saved() == Saved::with_model ? need.weights : need.state);
    if (is_parameter && !tensor.is_frozen()) add_bytes_of(tensor, need.gradients);
  }
  return need;
}

BatchMemory plan_largest_batch(Routine& routine, Inputs& inputs, const Dataset& data, int64_t samples) {
  if (std::ranges::none_of(data.fields(), has_varying_dims)) {
    return {.bytes = routine.prepare({{Inputs::samples(), samples}}), .samples = samples};
  }
  if (data.length_of(0) == 0) return {};
  const int64_t longest = longest_sample(data);
  Batch batch(data);
  batch.load(std::vector<int64_t>(samples, longest));
  return {
      .bytes = routine.prepare(inputs.bind(batch)), .samples = samples, .length = data.length_of(longest)};
}

void require_memory(const MemoryNeed& need) {
  const std::optional<int64_t> unfilled = runtime::free_memory();
  if (!unfilled) return;
  const int64_t room = *unfilled + need.filled;
  const int64_t total =
      need.weights + need.gradients + need.state + need.training.bytes + need.validation.bytes;
  if (total <= room) return;
  throw Error(text("this job needs at least ", bytes_text(total), " of memory, and only ", bytes_text(room),
                   " is free\n  ", figures_of(need), "\n  ", advice_for(need, room)));
}

}  // namespace graft
