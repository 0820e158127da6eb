#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "framework/runtime/executable.h"
#include "framework/runtime/threads.h"
#include "framework/schedule/pipeline.h"
#include "framework/tensor/run/bind.h"
#include "framework/tensor/run/bound_numbers.h"
#include "framework/tensor/run/kept_weights.h"
#include "framework/tensor/run/padded_memory.h"
#include "framework/tensor/run/size_rounding.h"

namespace graft::detail {

/// Where a run keeps its temporaries, and the results that are read after it.
struct RunMemory {
  const runtime::Buffer& arena;
  const runtime::Buffer& results;

  void poison() const {
    arena.poison();
    results.poison();
  }
};

/// A routine's code for one binding of its sizes, compiled or ready for the interpreter.
class Specialised {
 public:
  /// Without options, it is interpreted in f32. With `rounding`, it may be padded, and so serve other sizes
  /// too.
  Specialised(GraphState& state, const Gathered& gathered, SizeValues sizes,
              const std::optional<scheduler::Options>& options, const SizeRounding* rounding = nullptr);

  /// The real ones, even if it is padded.
  const SizeValues& sizes() const { return sizes_; }
  bool is_padded() const { return padded_.has_value(); }
  /// They must round up to the same sizes as the present ones.
  void set_sizes(SizeValues sizes);
  /// Whether it can run where this is called.
  bool has_its_threads() const {
    return library_threads_ == runtime::guaranteed_threads(state_.options.threads);
  }
  const Lowered& lowered() const { return lowered_; }
  int64_t arena_bytes() const;
  int64_t result_bytes() const { return result_bytes_; }
  int64_t run_bytes() const { return arena_bytes() + result_bytes_; }
  /// What its first run adds to the quantised weights that the graph keeps.
  int64_t bytes_to_keep() const { return kept_weights_ ? kept_weights_->missing_bytes() : 0; }
  int64_t bytes_to_save() const { return bytes_to_save_; }
  /// Notes that it is the best that could be made for so much room, which the usual plan does not fit.
  void note_shortage(int64_t room) { made_for_room_ = room; }
  /// Whether planning for that room would give this plan again. Another that fits may round differently.
  bool is_the_plan_for(int64_t room) const {
    return made_for_room_ ? *made_for_room_ == room : !executable_ || run_bytes() <= room;
  }
  /// An interpreted one has no kernels.
  Plan plan() const;

  /// Frees the kernels' statements and descriptions. It can then be run, but no longer shown or watched.
  void keep_only_what_runs();

  /// From now on, a run goes on with this plan of a `SplitCode`'s end. This one must be of its start.
  void end_with(std::shared_ptr<Specialised> end);

  /// From now on, runs change private copies of the stored tensors.
  void use_copies();

  void run(const RunMemory& memory, Bindings bindings);
  /// A compiled run that writes neither the caller's outputs nor the graph's bound numbers.
  void watch(const RunMemory& memory, Bindings bindings, const runtime::Observer& observer);
  /// One such run in memory of its own, on copies of the stored tensors.
  void rehearse(Bindings bindings, const runtime::Observer& observer);

  /// Where a node that is no temporary lies after a run.
  const void* address(ir::NodeId node);
  /// How many elements lie there.
  int64_t elements(ir::NodeId node) const;

 private:
  /// What a run does with the memory that the caller gave for results.
  enum class Outputs : uint8_t { written, left_alone };

  bool has_padding(ir::NodeId node) const { return padded_ && padded_->is_padded(node); }
  void bind_stored();
  void place_results();
  void copy_padded_outputs(Bindings bindings) const;
  void bind(const RunMemory& memory, Bindings bindings, Outputs outputs);
  void execute(const RunMemory& memory);
  void execute_end(const RunMemory& memory);
  void interpret(Bindings bindings);

  GraphState& state_;
  SizeValues sizes_;
  int library_threads_ = runtime::guaranteed_threads(state_.options.threads);
  Lowered lowered_;
  std::optional<runtime::Executable> executable_;
  std::optional<PlansKeptWeights> kept_weights_;
  std::optional<PaddedMemory> padded_;
  std::shared_ptr<Specialised> end_;
  /// Each node that lies in the same place for both: its id here, and in the end.
  std::vector<std::pair<ir::NodeId, ir::NodeId>> shared_with_end_;
  int64_t bytes_to_save_ = 0;
  std::optional<int64_t> made_for_room_;
  /// Where each lies in `RunMemory::results`.
  std::vector<std::pair<ir::NodeId, int64_t>> result_offsets_;
  int64_t result_bytes_ = 0;
  /// Copies of stored tensors, or what the interpreter left.
  std::map<ir::NodeId, runtime::Buffer> own_;
  BoundNumbers numbers_;
  /// The last run's outputs and bound numbers, with their usual places.
  std::vector<std::pair<ir::NodeId, void*>> displaced_;
};

}  // namespace graft::detail
