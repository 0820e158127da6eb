#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// What a recurrent layer makes of x [n, length, inputs].
struct Recurrence {
  Tensor outputs;  ///< [n, length, hidden]. Zeros beyond a sample's length.
  Tensor last;     ///< [n, hidden]: each sample's output at the end of its length.
  /// To go on from: `last`, and for an LSTM also the cell state.
  std::vector<Tensor> state;
};

enum class RecurrentCell : uint8_t { lstm, gru };

/// Layers with other options may share a scope, and are then one PyTorch module of several layers or
/// directions.
struct RecurrentOptions {
  int64_t inputs = inferred;  ///< From the first use, if left out.
  int64_t layer = 0;          ///< Above 0, it shows in the names: "weight_ih_l1".
  /// Runs from each sample's end to its start, so `last` is the first step's output: "weight_ih_l0_reverse".
  bool reversed = false;
};

/// One layer of `torch.nn.LSTM` or `GRU`, with its formulas, order of gates and initialisation: "weight_ih"
/// [gates * hidden, inputs], "weight_hh" [gates * hidden, hidden], "bias_ih" and "bias_hh".
class Recurrent {
 public:
  Recurrent(RecurrentCell cell, const Scope& scope, int64_t hidden, int64_t inputs = inferred,
            Where where = Where::current())
      : Recurrent(cell, scope, hidden, RecurrentOptions{.inputs = inputs}, where) {}
  Recurrent(RecurrentCell cell, const Scope& scope, int64_t hidden, const RecurrentOptions& options,
            Where where = Where::current());

  /// `lengths`, integers [n], says how many steps of each sample are no padding. Without it, all count.
  /// The state starts as `initial`, or else at zero.
  Recurrence operator()(const Tensor& x, const Tensor& lengths = {}, std::vector<Tensor> initial = {},
                        Where where = Where::current()) const;

  int64_t hidden() const { return hidden_; }
  /// How many tensors of [n, hidden] the state has.
  size_t state_count() const { return cell_ == RecurrentCell::lstm ? 2 : 1; }

 private:
  Tensor project_inputs(const Tensor& x, Where where) const;
  std::vector<Tensor> lstm_step(const Tensor& from_input, const std::vector<Tensor>& state) const;
  std::vector<Tensor> gru_step(const Tensor& from_input, const std::vector<Tensor>& state) const;

  RecurrentCell cell_;
  std::string name_;
  int64_t hidden_;
  bool is_reversed_;
  Tensor weight_ih_;
  Tensor weight_hh_;
  Tensor bias_ih_;
  Tensor bias_hh_;
};

template <RecurrentCell Cell>
struct RecurrentWith : Recurrent {
  RecurrentWith(const Scope& scope, int64_t hidden, int64_t inputs = inferred, Where where = Where::current())
      : Recurrent(Cell, scope, hidden, inputs, where) {}
  RecurrentWith(const Scope& scope, int64_t hidden, const RecurrentOptions& options,
                Where where = Where::current())
      : Recurrent(Cell, scope, hidden, options, where) {}
};

using Lstm = RecurrentWith<RecurrentCell::lstm>;
using Gru = RecurrentWith<RecurrentCell::gru>;

}  // namespace graft
