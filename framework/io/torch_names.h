#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framework/io/tensor_file.h"

// Where a PyTorch `state_dict` differs from a model's own tensors:
//
//     rnn.weight_ih       is   rnn.weight_ih_l0, and so are the other three tensors of a recurrent layer
//     norm.running_mean   has  norm.num_batches_tracked beside it, which Graft has no use for

namespace graft {

/// The names that PyTorch may have for a recurrent layer's tensor, the likeliest first. "rnn.1.weight_ih" is
/// "rnn.1.weight_ih_l0" in a list of modules, and "rnn.weight_ih_l1" in one module of several layers. Empty
/// for any other tensor.
std::vector<std::string> torch_names(const std::string& tensor);

/// The name of the batch counter that PyTorch keeps beside this tensor, if it is a norm's running variance.
std::optional<std::string> torch_counter_beside(const std::string& tensor);

/// The tensors as `load_state_dict` wants them. `cells` are the recurrent layers that PyTorch has as an
/// `LSTMCell` or `GRUCell`, whose names are Graft's; throws if one of them is no such layer. Counters are 0.
std::vector<TensorToSave> as_state_dict(std::span<const TensorToSave> tensors,
                                        std::span<const std::string> cells);

}  // namespace graft
