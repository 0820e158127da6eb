#include "models/train/common_start.h"

#include "framework/base/error.h"
#include "framework/io/dims.h"
#include "framework/io/save.h"
#include "framework/parallel/collectives.h"
#include "framework/tensor/detail/stored_memory.h"
#include "models/train/differences.h"
#include "models/train/resume.h"

namespace graft {
namespace {

// Every rank's map becomes that of rank 0.
template <class Value>
void broadcast_map(Communicator& ranks, std::map<std::string, Value>& map) {
  std::vector<std::pair<std::string, Value>> entries(map.begin(), map.end());
  size_t count = entries.size();
  broadcast(ranks, count);
  entries.resize(count);
  for (auto& [name, value] : entries) {
    broadcast(ranks, name);
    broadcast(ranks, value);
  }
  map = {entries.begin(), entries.end()};
}

// All that the ranks must agree on, under the names by which a message calls it.
Settings describe_rank(const Graph& graph, const Metadata& metadata, const FitOptions& options,
                       int64_t steps) {
  Settings described{{"threads", text(graph.options().threads)},
                     {"steps", text(steps)},
                     {"valid_every", text(options.valid_every)},
                     {"patience", text(options.patience)},
                     {"should_stop", options.should_stop ? "set" : "not set"},
                     {"the data's fingerprint", text(metadata.progress.data_fingerprint)}};
  described.insert(metadata.training.begin(), metadata.training.end());
  for (const Tensor& tensor : training_tensors(graph)) {
    const std::string name = text('\'', tensor.name(), '\'');
    described[name] = dims_text(tensor.dims()) + (tensor.is_frozen() ? ", frozen" : "");
  }
  return described;
}

// Rank 0 may have resumed optimizer state that the others have not declared yet, so its names lead.
void broadcast_training_tensors(Communicator& ranks, const Graph& graph) {
  Settings names;
  for (const Tensor& tensor : training_tensors(graph)) names.try_emplace(tensor.name());
  broadcast_map(ranks, names);
  for (const auto& [name, unused] : names) {
    declare_parameter_state(graph, name);
    const Tensor tensor = graph.find(name);
    ElementType first_ranks_type = detail::stored_values(tensor).type;
    broadcast(ranks, first_ranks_type);
    detail::overwrite(tensor, first_ranks_type, [&](std::span<std::byte> bytes) { ranks.broadcast(bytes); });
  }
}

}  // namespace

void require_same_run(const Graph& graph, const Metadata& metadata, const FitOptions& options,
                      int64_t steps) {
  Communicator& ranks = *graph.options().replicas;
  const Settings own = describe_rank(graph, metadata, options, steps);
  Settings first = own;
  broadcast_map(ranks, first);

  const std::vector<Difference> differences = differences_between(first, own);
  if (differences.empty()) return;
  const Difference& one = differences.front();
  throw Error(text("the ranks must train alike, but ", one.name, " is ", one.expected, " on rank 0 and ",
                   one.found, " on rank ", ranks.rank()));
}

void start_as_first_rank(const Graph& graph, RunState& state) {
  Communicator& ranks = *graph.options().replicas;
  broadcast_training_tensors(ranks, graph);

  Progress progress;
  state.store(progress);
  broadcast(ranks, progress.step);
  broadcast(ranks, progress.seconds);
  broadcast(ranks, progress.validations_since_best);
  broadcast_map(ranks, progress.figures);
  state = RunState::restore(progress);
}

}  // namespace graft
