#include "models/train/memory_check.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "framework/base/rounding.h"
#include "framework/runtime/free_memory.h"
#include "framework/tensor/detail/stored_memory.h"
#include "framework/tensor/open_shape.h"
#include "framework/tensor/run/memory_budget.h"
#include "models/train/batch_parts.h"

namespace graft {
namespace {

// What the graph stores.

// Far beyond any machine. Sums stop here, so that absurd sizes cannot make them overflow.
constexpr int64_t most_bytes_counted = int64_t{1} << 58;

struct StoredBytes {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t state = 0;  // Mostly the optimizer's.

  int64_t total() const { return weights + gradients + state; }
};

std::optional<int64_t> known_elements(const Tensor& tensor) {
  const OpenShape shape = known_shape(tensor);
  if (!shape.is_closed() || !shape.closed().elements().is_number()) return std::nullopt;
  return std::min(shape.closed().elements().number(), most_bytes_counted);
}

ElementType type_once_loaded(const Tensor& tensor, const TensorFile* start) {
  const TensorInfo* const stored = start != nullptr ? start->find_for(tensor.name()) : nullptr;
  return stored != nullptr ? detail::type_to_hold(tensor, stored->stored_type()) : tensor.stored_type();
}

// It allocates no tensor, and passes over those whose sizes are open.
StoredBytes stored_bytes(const Graph& graph, const TensorFile* start = nullptr) {
  StoredBytes bytes;
  for (const Tensor& tensor : graph.stored()) {
    const std::optional<int64_t> elements = known_elements(tensor);
    if (!elements) continue;
    const auto add_to = [&](int64_t& sum, ElementType type) {
      sum = std::min(sum + *elements * size_of(type), most_bytes_counted);
    };
    add_to(tensor.saved() == Saved::with_model ? bytes.weights : bytes.state,
           type_once_loaded(tensor, start));
    if (tensor.kind() == TensorKind::parameter && !tensor.is_frozen())
      add_to(bytes.gradients, ElementType::f32);
  }
  return bytes;
}

// What a batch needs.

class BatchFitter {
 public:
  explicit BatchFitter(const BatchesToFit& batches) : batches_(batches) {}

  BatchMemory run() {
    BatchMemory chosen = whole_or_part();
    if (chosen.use.fits()) budget_->stop_refusing();
    return chosen;
  }

 private:
  BatchMemory whole_or_part() {
    BatchMemory whole = plan(batches_.samples);
    if (whole.use.fits() || batches_.samples == 1) return whole;
    if (batches_.objective != nullptr) whole.obstacle = obstacle_to_parts(*batches_.objective, batches_.data);
    if (!whole.obstacle.empty()) return whole;
    const BatchMemory one = plan(1);
    if (one.use.fits()) return largest_part(one.use, whole.use);
    return one.use.process < whole.use.process ? one : whole;
  }

  // The need grows about in proportion from one sample, which fits, to the whole batch, which does not.
  BatchMemory largest_part(const MemoryUse& of_one, const MemoryUse& of_all) {
    const int64_t bytes_per_sample = divide_up(of_all.process - of_one.process, batches_.samples - 1);
    int64_t most = 1 + (of_one.limit - of_one.process) / bytes_per_sample;
    while (true) {
      const int64_t parts = divide_up(batches_.samples, most);
      BatchMemory part = plan(divide_up(batches_.samples, parts));
      if (part.use.fits() || part.samples == 1) return part;
      most = part.samples * 3 / 4;
    }
  }

  BatchMemory plan(int64_t samples) {
    const Dataset& data = batches_.data;
    Routine& routine = batches_.routine(/*for_parts=*/samples < batches_.samples);
    BatchMemory planned{.samples = samples, .purpose = batches_.purpose};
    Batch batch(data);
    if (has_varying_sizes(data)) {
      const std::vector<int64_t> longest = longest_samples(data, samples);
      planned.length = data.length_of(longest.front());
      batch.load(longest);
      leave_room_for(batch, samples);
      routine.prepare(batches_.inputs.bind(batch));
    } else {
      leave_room_for(batch, samples);
      routine.prepare({{Inputs::samples(), samples}});
    }
    planned.use = routine.memory_use();
    return planned;
  }

  // Only fields whose sizes vary need be loaded.
  void leave_room_for(const Batch& batch, int64_t samples) {
    // One to train on and one to validate.
    constexpr int64_t loaded_at_once = 2;
    int64_t bytes = batches_.other_bytes;
    for (const FieldValues& values : batch.fields()) {
      const Field& field = values.field;
      const int64_t elements =
          has_varying_dims(field) ? ir::product(values.dims) : samples * ir::product(field.dims);
      bytes += loaded_at_once * elements * size_of(field.type);
    }
    budget_->set_aside(std::max(aside_before_, bytes));
    budget_->count_routines();
  }

  const BatchesToFit& batches_;
  const std::shared_ptr<detail::MemoryBudget> budget_ =
      detail::Internals::state(batches_.graph)->budget.lock();
  const int64_t aside_before_ = budget_->aside();
};

// The refusal.

const char* verb_for(BatchPurpose purpose) {
  if (purpose == BatchPurpose::train) return "train on";
  return purpose == BatchPurpose::validate ? "validate" : "compute";
}

std::string figures_of(const StoredBytes& stored, const BatchMemory& batch) {
  std::string figures = "weights " + bytes_text(stored.weights);
  if (stored.gradients > 0) {
    figures +=
        text(", gradients ", bytes_text(stored.gradients), ", optimizer state ", bytes_text(stored.state));
  }
  if (batch.samples == 0) return figures;
  figures +=
      text(", ", bytes_text(batch.use.arena), " to ", verb_for(batch.purpose), " a batch of ", batch.samples);
  if (batch.length > 0) figures += text(" with ", batch.length, " tokens each");
  if (!batch.obstacle.empty()) figures += "\n  a batch cannot be split, as " + batch.obstacle;
  return figures;
}

std::string advice_for(const StoredBytes& stored, const BatchMemory& batch) {
  const bool has_room_for_batches = batch.use.process - batch.use.arena < batch.use.limit;
  const bool trains_most_weights = stored.gradients > stored.weights / 2;
  std::vector<std::string> ways;
  if (has_room_for_batches && batch.samples > 1) ways.push_back("lower " + option_text("batch"));
  if (has_room_for_batches && batch.length > 0) ways.push_back("lower " + option_text("context"));
  if (stored.weights < batch.use.limit && trains_most_weights) {
    ways.push_back(
        text("train fewer weights with ", option_text("lora_rank"), " or ", option_text("freeze")));
  }
  ways.emplace_back("take a smaller model");
  return join(ways, ", or ");
}

[[noreturn]] void refuse_job(const Graph& graph, const StoredBytes& stored, const BatchMemory& batch) {
  throw Error(text("this job ", detail::shortage_text(batch.use, graph.options()), "\n  ",
                   figures_of(stored, batch), "\n  ", advice_for(stored, batch)));
}

}  // namespace

BatchMemory fit_in_memory(const BatchesToFit& batches) {
  if (has_varying_sizes(batches.data) && batches.data.length_of(0) == 0) return {.samples = batches.samples};
  return BatchFitter(batches).run();
}

void require_fit(const Graph& graph, const BatchMemory& batch) {
  if (batch.use.fits()) return;
  StoredBytes stored = stored_bytes(graph);
  if (batch.purpose == BatchPurpose::apply) stored.gradients = 0;
  refuse_job(graph, stored, batch);
}

void require_memory_for_weights(const Graph& graph, int64_t moments, const TensorFile* start) {
  StoredBytes stored = stored_bytes(graph, start);
  stored.state += moments * stored.gradients;
  const std::optional<int64_t> unfilled = runtime::free_memory();
  if (unfilled && stored.total() > *unfilled)
    refuse_job(graph, stored, {.use = {.process = stored.total(), .limit = *unfilled}});
}

}  // namespace graft
