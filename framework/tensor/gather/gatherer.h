#pragma once

#include <map>
#include <set>
#include <span>
#include <variant>

#include "framework/tensor/detail/reach.h"
#include "framework/tensor/gather/gather.h"
#include "framework/tensor/gather/step_starts.h"
#include "framework/tensor/gather/versions.h"
#include "framework/tensor/gather/visits.h"

namespace graft::detail {

/// Does the work of `gather`.
class Gatherer {
 public:
  explicit Gatherer(GraphState& state) : state_(state), gradients_(state), versions_(state), ledger_(state) {}

  Gathered gather(const Steps& code, const std::vector<Tensor>& keep);

 private:
  /// What asks for a tensor's value: a statement, a call of some function, or a request for some tensor's
  /// forward code.
  using Asker = std::variant<std::monostate, const Assign*, TensorId>;

  /// Whose statements are being gathered.
  struct Context {
    std::optional<TensorId> owner;
    bool is_backprop = false;
    bool is_replay = false;  ///< Forward code that draws the last run's random numbers and updates no state.
    Asker asker;
  };

  struct Facts {
    VisitId valid_in = no_visit;   ///< The visit to its own scope for which it has a value.
    VisitId placed_in = no_visit;  ///< Where its code stands: there, or in a body that holds a training step.
    size_t as_of = 0;              ///< Its value reflects the writes up to this time.
    size_t consumers = 0;
    Asker first_asker;
    size_t backprops_before = 0;  ///< How many losses were backpropagated before it was last computed.
    bool leads_a_step = false;    ///< It was first asked for in a step that had not reached backprop.
    bool was_computed = false;
    bool has_effects = false;   ///< Its code draws random numbers or updates state.
    bool is_spent = false;      ///< Those effects belong to a step that is over, or were only replayed.
    bool is_in_a_step = false;  ///< It is behind a loss that is backpropagated.
    bool is_assigned = false;   ///< Statements write it, which computing it again would undo.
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

  // gather.cpp: each tensor's code before its first use.
  std::vector<Use> uses() const;
  VisitId current_visit() { return visits_.of(scope_); }
  void start_visit(ScopeId scope, bool may_be_skipped);
  Steps in_scope(ScopeId scope, const Steps& body, const Context& context);
  void end_scope(Steps& out);
  void in_block(ScopeId scope, BlockStep block, const std::function<void()>& body);
  void add(Step step) { visits_.out(scope_)->push_back(std::move(step)); }
  bool is_computed(TensorId id);
  void require_visible(TensorId id, ScopeId from);
  void need(TensorId root, const Context& context);
  void compute(TensorId id, VisitId visit, bool is_replay);
  void define(TensorId id);
  void start_input_grad(TensorId input);
  void use(const Ref& ref, bool is_read, const Context& context);

  void emit(const Steps& steps, const Context& context);
  void emit(const AssignPtr& assign, const Context& context);
  void emit(const BlockStep& block, const Context& context);
  void emit(const LazyStep& lazy, const Context& context);
  void emit(const LoopStep& loop, const Context& context);
  void emit(const WhenStep& when, const Context& context);
  void emit(const CallStep& call, const Context& context);
  void emit(const ExchangeStep& exchange, const Context& context);
  void emit(const ForwardStep& forward, const Context& context);
  void emit(const ZeroGradsStep& zero, const Context& context);
  void emit(const BackpropStep& backprop, const Context& context);
  void emit(const ExpectationStep& expectation, const Context& context);
  static void emit(const DefineStep& definition, const Context& context);

  // gather_steps.cpp: what each training step of a routine computes anew.
  void start_step_at(std::span<const Step> steps);
  void open_step();
  void start_random_stream();
  void note_draw();
  static void drop_blank_statements(Steps& steps);
  void forget_outdated(const std::vector<TensorId>& roots, bool is_replay);
  void forget_own(Made made);
  void start_round();
  void survey(const Steps& code);
  void renew_for(const Asker& asker, const std::vector<TensorId>& roots);
  bool is_stale(TensorId id, const std::set<TensorId>& forgotten);
  bool follows_any(TensorId id, const std::set<TensorId>& operands) const;
  bool has_changed_source(TensorId id);
  void start_backprop(TensorId loss);

  // gather_state.cpp: the state that forward code updates.
  void emit_in(ScopeId scope, const Steps& steps);
  void prepare_update(TensorId staged);
  void note_update(TensorId staged, TensorId writer);
  void note_use_of_state(TensorId id, const Context& context);
  void apply_updates(const std::function<bool(const PendingUpdate&)>& is_due);
  void require_replayable(const Assign& assign, TensorId owner) const;

  GraphState& state_;
  GradientNeeds gradients_;
  Versions versions_;
  GradientLedger ledger_;
  Visits visits_;
  std::map<TensorId, Facts> facts_;
  std::map<ScopeId, std::map<TensorId, Steps>> definitions_;
  ScopeId scope_ = root_scope;
  size_t draws_ = 0;      ///< Statements with random numbers so far.
  size_t backprops_ = 0;  ///< Of losses, so far.

  StepStarts step_starts_;                     ///< Those that are still to come.
  std::set<TensorId> awaiting_backprop_;       ///< Losses whose forward code has been asked for.
  std::set<TensorId> written_;                 ///< By any statement or call, also by one still to come.
  std::map<Made, size_t> last_included_;       ///< When each block that made tensors ended.
  std::map<TensorId, PendingUpdate> pending_;  ///< By their state.
};

}  // namespace graft::detail
