#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "framework/runtime/executable.h"
#include "framework/runtime/forks.h"
#include "framework/schedule/pipeline.h"
#include "framework/tensor/run/lower.h"

/// The quantised forms of frozen weights that outlive a run. A product with few rows, as in generation, would
/// take far less time than quantising its weight.
namespace graft::detail {

struct KeptWeight;

/// All that a graph keeps. Its plans share them, and each goes with the last plan that reads it.
struct KeptWeights {
  std::recursive_mutex quantising;
  /// Under the graph's `solving`.
  std::multimap<TensorId, std::weak_ptr<KeptWeight>> by_tensor;
  /// Of the memory that plans have run with.
  std::atomic<int64_t> bytes = 0;
};

/// One thread's hold on them. A `fork()` waits for its end, since nobody would release it in the child.
struct QuantisingTurn {
  explicit QuantisingTurn(KeptWeights& all) : lock(all.quantising) {}

  runtime::ForkDelay takes_locks;
  std::scoped_lock<std::recursive_mutex> lock;
};

/// What they take of the machine's memory.
int64_t kept_bytes(const GraphState& state);

/// For `scheduler::Options`.
int64_t most_rows_for_kept_weights(const GraphState& state);

/// Those that one plan reads.
class PlansKeptWeights {
 public:
  /// Takes their code out of the program, which has been through the passes.
  PlansKeptWeights(GraphState& state, Lowered& lowered, const scheduler::Options& options);

  /// What its first run will add to the graph's memory.
  int64_t missing_bytes() const;

  /// Quantises those whose weights may have changed, and tells the plan where they are. A weight without a
  /// version is quantised for each run, which must then hold the turn until it ends. Else that is null.
  [[nodiscard]] std::unique_ptr<QuantisingTurn> provide(runtime::Executable& plan);

 private:
  /// A kept weight, with the plan's nodes for it.
  struct Use {
    std::shared_ptr<KeptWeight> kept;
    ir::NodeId source = ir::NodeId::none;
    ir::NodeId values = ir::NodeId::none;
    ir::NodeId scales = ir::NodeId::none;
    /// That of the tensor at this plan's last run, which it can compare without a lock.
    std::optional<uint64_t> version;
  };

  bool is_current(const Use& use, std::optional<uint64_t> version) const;
  void allocate_missing();
  void quantise_stale(runtime::Executable& plan);

  GraphState& state_;
  scheduler::Options options_;
  std::vector<Use> uses_;
};

}  // namespace graft::detail
