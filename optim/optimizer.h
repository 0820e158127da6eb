#pragma once

#include <map>
#include <string>

#include "framework/base/move_mark.h"
#include "optim/groups.h"
#include "optim/parameter_steps.h"
#include "optim/schedule.h"
#include "optim/update_rule.h"

namespace graft {

/// An optimizer that has no loss yet. The options of the built-in ones, such as `AdamW::Options`, convert to
/// it.
struct OptimizerSpec {
  std::string name = "update";  ///< For plans and messages.
  UpdateRule rule;
  Schedule lr = 1e-3;
  double weight_decay = 0;
  /// Gradients are scaled down together so that their norm is at most this. 0 turns clipping off.
  double clip = 0;
  std::vector<ParameterGroup> groups;
  /// Which of the loss's parameters to train. If empty, all that are not frozen.
  ParameterFilter only;

  // The rule's own options, by name, which a resumed run must not change.
  std::map<std::string, double> numbers;  ///< If empty, the numbers in the rule's code stand for them.
  std::map<std::string, ParameterFilter> filters;  ///< Each must pick a parameter.

  /// The rule with the settings that every optimizer's options have.
  template <class Options>
  static OptimizerSpec from(std::string name, UpdateRule rule, const Options& options,
                            std::map<std::string, double> numbers = {}) {
    return {std::move(name), std::move(rule), options.lr,   options.weight_decay,
            options.clip,    options.groups,  options.only, std::move(numbers)};
  }
};

/// Turns a rule into the code of an update, with a schedule, groups, clipping and a guard: a step whose
/// gradients are not all finite changes no weight, no optimizer state, no running statistic and not the step
/// count.
///
/// All of its state lives in the graph, from construction on, so copies are handles and a checkpoint can be
/// loaded before the first compile. The state is named "optimizer.step", "fc1.weight.m" and so on. That of a
/// graph's second optimizer is "optimizer2.step", "fc1.weight.optimizer2.m".
class Optimizer {
 public:
  /// Fixes the shapes of the loss's parameters. Throws if there is none to train, or a group gets none.
  Optimizer(const Tensor& loss, OptimizerSpec spec);

  /// One step from the gradients as they are, which it leaves unchanged. It may follow `grad_update(loss)` in
  /// one routine, or be compiled alone.
  Code update() const;

  /// Those that `update` would change now: frozen ones are left out.
  std::vector<Tensor> parameters() const;

  /// Scalars in the graph. Read them with `item()` after a step, or use them in assignment code.
  struct Status {
    Tensor steps;             ///< Taken so far, without the skipped ones. The schedule's argument.
    Tensor skipped;           ///< In all.
    Tensor skipped_in_a_row;  ///< 0 if the last step was taken.
    Tensor grad_norm;         ///< Of the last step, before clipping.
    Tensor lr;                ///< Of the last step, before any group's scale.
  };
  const Status& status() const { return status_; }

  /// Throws if the last `limit` steps were all skipped.
  void check_divergence(int limit = 10) const;

  const Tensor& loss() const { return loss_; }
  /// The schedule, the groups and the rule's own options as text, by name, to tell one run from another.
  const std::map<std::string, std::string>& settings() const { return settings_; }

 private:
  void update_weights(const std::vector<Tensor>& parameters) const;
  Tensor state_of(const Tensor& parameter, const std::string& name) const;

  Tensor loss_;
  OptimizerSpec spec_;
  std::string prefix_;
  Status status_;
  ParameterSteps steps_;
  std::map<std::string, std::string> settings_;
  MoveMark moves_;
};

/// A built-in optimizer. It adds only a constructor, so it can be kept as an `Optimizer`.
template <class OwnOptions>
struct OptimizerWith : Optimizer {
  using Options = OwnOptions;
  explicit OptimizerWith(const Tensor& loss, const Options& options = {}) : Optimizer(loss, options) {}
};

}  // namespace graft
