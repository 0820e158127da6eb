#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// Picks parameters.
using ParameterFilter = std::function<bool(const Tensor& parameter)>;

/// Those whose whole name matches a shell pattern, such as "h.*.attn.*". A `*` also matches dots.
ParameterFilter named_like(std::string pattern);

/// Whether it has fewer than two axes, as biases and the gains of norms have.
bool is_vector(const Tensor& parameter);

/// Parameters that an optimizer treats differently. Each one belongs to the first group that picks it.
struct ParameterGroup {
  ParameterFilter members;
  double lr_scale = 1;                 ///< Multiplies the scheduled rate.
  std::optional<double> weight_decay;  ///< Instead of the optimizer's.
  bool may_be_empty = false;  ///< If not, a group that gets none of the loss's parameters is an error.
};

inline ParameterGroup no_decay_on_vectors() {
  return {.members = is_vector, .weight_decay = 0, .may_be_empty = true};
}

/// Freezes the parameters whose names match the pattern. Throws if none does.
void freeze(const Graph& graph, const std::string& pattern);
/// Undoes that, for the routines that are compiled from now on.
void unfreeze(const Graph& graph, const std::string& pattern);

}  // namespace graft
