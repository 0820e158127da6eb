#pragma once

#include "framework/io/metadata.h"
#include "framework/tensor/graph.h"

namespace graft {

// Among a run's training settings, those that the Trainer derives.
inline constexpr const char* optimizer_prefix = "optimizer.";
inline constexpr const char* checksum_prefix = "checksum.";
/// `SamplerOptions::pool`, if the samples have lengths.
inline constexpr const char* length_pool = "length_pool";
/// The name of the run's `Precision`. A run without it began before there was a choice, and so in f32.
inline constexpr const char* precision_setting = "precision";
/// Marks weights that a partial start of an earlier run gave. It is history, and no setting to repeat.
inline constexpr const char* earlier_partial_start = "earlier_partial_init";

/// Whether this run, or one that trained its adapters before, made a partial start.
inline bool had_partial_start(const Metadata& run) {
  return run.training.contains("partial_init") || run.training.contains(earlier_partial_start);
}

/// The pool with which a checkpoint's run on samples that have lengths began. With another, the rest of the
/// epoch would repeat some samples and miss others.
int64_t length_pool_of(const std::string& checkpoint);

/// Declares the tensor of this name, if it is a parameter's training state that the graph lacks. A parameter
/// that was unfrozen in the course of a run has moments that the same program does not have at its start.
void declare_parameter_state(const Graph& graph, const std::string& name);

/// Loads the model and the training state of a run's checkpoint, and returns where the run stood. Before it
/// changes anything, it throws with every setting in which `wanted` differs from that run, or if the run is
/// beyond `steps`.
Progress resume_from(const std::string& checkpoint, const Graph& graph, const Metadata& wanted,
                     int64_t steps);

}  // namespace graft
