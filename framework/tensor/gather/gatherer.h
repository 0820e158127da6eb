#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <variant>
#include <vector>

#include "framework/tensor/detail/reach.h"
#include "framework/tensor/gather/gather.h"
#include "framework/tensor/gather/step_starts.h"
#include "framework/tensor/gather/timeline.h"
#include "framework/tensor/gather/visits.h"

namespace graft::detail {

/// Does the work of `gather`, in one walk over the code. Its parts are in the files that are named below,
/// each of which opens with what it does to code.
class Gatherer {
 public:
  explicit Gatherer(GraphState& state) : state_(state), gradients_(state), timeline_(state), ledger_(state) {}

  Gathered gather(const Steps& code, const std::vector<Tensor>& keep);

 private:
  /// What asks for a tensor's value: a statement, a call of some function, or a request for some tensor's
  /// forward code.
  using Asker = std::variant<std::monostate, const Assign*, TensorId>;

  /// Forward code is *replayed* for a backprop that comes without it. It then draws the last run's random
  /// numbers, and updates no state.
  enum class Run : uint8_t { fresh, replay };

  /// Whose statements are being gathered.
  struct Context {
    std::optional<TensorId> owner;  ///< The tensor whose own code they are.
    bool is_backprop = false;
    Run run = Run::fresh;
    Asker asker;

    /// They stand in the program's own code, and are neither an operator's nor a part of backprop.
    bool is_programs() const { return !owner && !is_backprop; }
  };

  /// What is known of one tensor at this point of the walk.
  struct Facts {
    bool was_computed = false;
    /// The visit to its own scope for which it has a value. Without one, its next use computes it.
    VisitId valid_in = no_visit;
    /// Where its code stands: in its own scope, or in a body that holds a training step.
    VisitId placed_in = no_visit;
    /// Its value reflects the writes up to this time.
    Time as_of = 0;
    /// Statements write it, which computing it again would undo.
    bool is_assigned = false;

    // For deciding whether a later training step computes it again.
    Asker first_asker;
    size_t backprops_before = 0;  ///< How many losses were backpropagated before it was last computed.
    bool leads_a_step = false;    ///< It was first asked for in a step that had not reached backprop.
    bool is_in_a_step = false;    ///< It is behind a loss that is backpropagated.
    bool has_effects = false;     ///< Its code draws random numbers or updates state.
    bool is_spent = false;        ///< Those effects belong to a step that is over, or were only replayed.

    // For its `Use`s.
    bool uses_grad = false;
    bool keeps_value = false;
    bool keeps_grad = false;
  };

  /// A staged value that its state has yet to take.
  struct PendingUpdate {
    TensorId staged = 0;
    TensorId writer = 0;
    ScopeId scope = root_scope;
  };

  VisitId current_visit() { return visits_.of(scope_); }
  void add(Step step) { visits_.out(scope_)->push_back(std::move(step)); }

  // gather.cpp: each tensor's forward code before its first use.
  void keep_value(TensorId id);
  std::vector<Use> uses() const;
  void emit(const Steps& steps, const Context& context);
  void emit(const ForwardStep& forward, const Context& context);
  bool is_computed(TensorId id);
  void need(TensorId wanted, const Context& context);
  void place(TensorId id, const Context& context);
  void compute(TensorId id, VisitId visit, Run run);

  // statements.cpp: assignments and exchanges.
  void emit(const AssignPtr& assign, const Context& context);
  void emit(const ExchangeStep& exchange, const Context& context);
  bool is_left_out(const Assign& assign, const Context& context);
  void note_programs_statement(const Assign& assign);
  void note_write(const Assign& assign, const Context& context);
  void read(const Ref& ref, const Context& context);
  void overwrite(const Ref& ref, const Context& context);
  void prepare(const Ref& ref, const Context& context);

  // control_flow.cpp: blocks, loops, conditions and functions.
  void emit(const BlockStep& block, const Context& context);
  void emit(const LazyStep& lazy, const Context& context);
  void emit(const LoopStep& loop, const Context& context);
  void emit(const WhenStep& when, const Context& context);
  void emit(const CallStep& call, const Context& context);
  static void emit(const DefineStep& definition, const Context& context);
  void define(TensorId id);
  void require_visible(TensorId id, ScopeId from);
  void start_visit(ScopeId scope, Entered entered);
  Steps in_scope(ScopeId scope, const Steps& body, const Context& context);
  void end_scope(Steps& out);
  void in_block(ScopeId scope, BlockStep block, const std::function<void()>& body);

  // backprop.cpp: gradients.
  void emit(const ZeroGradsStep& zero, const Context& context);
  void emit(const BackpropStep& backprop, const Context& context);
  void emit(const ExpectationStep& expectation, const Context& context);
  void zero_gradient(TensorId id);
  void start_input_grad(TensorId input);

  // training_steps.cpp: where a step starts and ends, and its random numbers.
  void survey(const Steps& code);
  void start_step_at(std::span<const Step> steps);
  void open_step();
  void start_round();
  void end_forward_pass(TensorId loss);
  void start_random_stream();
  void note_draw();
  static void drop_blank_statements(Steps& steps);

  // recompute.cpp: which tensors are computed again.
  void forget_outdated(const std::vector<TensorId>& wanted, Run run);
  void forget_followers(std::set<TensorId> forgotten);
  void renew_for(const Asker& asker, const std::vector<TensorId>& wanted);
  void forget_own(Made made);
  bool is_stale(TensorId id, const std::set<TensorId>& forgotten);
  bool follows_any(TensorId id, const std::set<TensorId>& operands) const;
  bool has_changed_source(TensorId id);

  // state_updates.cpp: the state that forward code updates.
  void prepare_update(TensorId staged);
  void note_update(TensorId staged, TensorId writer);
  void note_use_of_state(TensorId id, const Context& context);
  void apply_updates(const std::function<bool(const PendingUpdate&)>& is_due);
  void apply_update_of(TensorId staged);
  void apply_all_updates();
  void require_replayable(const Assign& assign, TensorId owner) const;

  GraphState& state_;
  GradientNeeds gradients_;
  Timeline timeline_;
  GradientLedger ledger_;
  Roots roots_;  ///< With only this routine's consumers.
  Visits visits_;
  std::map<TensorId, Facts> facts_;
  std::map<ScopeId, std::map<TensorId, Steps>> definitions_;  ///< The functions of each open scope.
  ScopeId scope_ = root_scope;
  size_t draws_ = 0;      ///< Of random numbers, so far.
  size_t backprops_ = 0;  ///< Of losses, so far.

  StepStarts step_starts_;                     ///< Those that are still to come.
  std::set<TensorId> awaiting_backprop_;       ///< Losses whose forward code has been asked for.
  std::set<TensorId> written_;                 ///< By any statement or call, also by one still to come.
  std::map<Made, Time> last_included_;         ///< When each block that made tensors ended.
  std::map<TensorId, PendingUpdate> pending_;  ///< By their state.
};

}  // namespace graft::detail
