#include "models/train/common_start.h"

#include "framework/base/error.h"
#include "framework/io/dims.h"
#include "framework/io/save.h"
#include "framework/parallel/collectives.h"
#include "models/train/resume.h"

namespace graft {
namespace {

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

}  // namespace

void require_same_run(const Graph& graph, const Metadata& metadata, const FitOptions& options,
                      int64_t steps) {
  Settings own{{"threads", text(graph.options().threads)},
               {"steps", text(steps)},
               {"valid_every", text(options.valid_every)},
               {"patience", text(options.patience)},
               {"should_stop", options.should_stop ? "set" : "not set"},
               {"the data's fingerprint", text(metadata.progress.data_fingerprint)}};
  own.insert(metadata.training.begin(), metadata.training.end());
  for (const Tensor& tensor : training_tensors(graph))
    own[text('\'', tensor.name(), '\'')] = dims_text(tensor.dims()) + (tensor.is_frozen() ? ", frozen" : "");

  Communicator& ranks = *graph.options().replicas;
  Settings first = own;
  broadcast_map(ranks, first);
  for (const auto& [name, value] : own) first.try_emplace(name, "not set");
  for (const auto& [name, wanted] : first) {
    const std::string& found = own.try_emplace(name, "not set").first->second;
    if (found != wanted) {
      throw Error(text("the ranks must train alike, but ", name, " is ", wanted, " on rank 0 and ", found,
                       " on rank ", ranks.rank()));
    }
  }
}

void start_as_first_rank(const Graph& graph, RunState& state) {
  Communicator& ranks = *graph.options().replicas;
  Settings first;
  for (const Tensor& tensor : training_tensors(graph)) first[tensor.name()];
  broadcast_map(ranks, first);
  for (const auto& [name, unused] : first) {
    declare_parameter_state(graph, name);
    ranks.broadcast(graph.find(name).bytes());
  }

  Progress progress;
  state.store(progress);
  broadcast(ranks, progress.step);
  broadcast(ranks, progress.seconds);
  broadcast(ranks, progress.validations_since_best);
  broadcast_map(ranks, progress.figures);
  state = RunState::restore(progress);
}

}  // namespace graft
