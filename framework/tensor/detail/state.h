#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "framework/base/error.h"
#include "framework/base/id_table.h"
#include "framework/runtime/buffer.h"
#include "framework/tensor/detail/roots.h"
#include "framework/tensor/detail/steps.h"
#include "framework/tensor/op.h"

namespace graft::detail {

struct Arena;
struct Gathered;
struct KeptWeights;
class MemoryBudget;
struct NarrowValues;
struct ScanRecord;

/// The memory of a constant, a parameter or state. The functions of stored_memory.h look after it.
struct Stored {
  Initializer init;
  Saved saved = Saved::never;
  std::optional<std::span<std::byte>> value;
  std::shared_ptr<NarrowValues> narrow;  ///< In place of `value`, while the parameter is narrow.
  std::optional<std::span<std::byte>> grad;
  std::optional<TensorId> staged;  ///< For state: the tensor in which operators write its next value.
  std::optional<TensorId> stages;  ///< For such a tensor: the state whose next value it holds.
  bool is_frozen = false;
  bool is_for_inference = false;
  bool is_handed_out = false;
  uint64_t version = 0;
  runtime::Buffer constant_memory;  ///< A constant may be freed, so it takes nothing from the graph's pool.
};

/// A function, or a parameter that takes one.
struct Callable {
  std::vector<TensorId> parameters;
  ScopeId body_scope = root_scope;
  int max_depth = 1;
  std::optional<Steps> body;
};

/// A tensor holds only its own statements. Its full code is gathered for each routine. `Mentions` must know
/// every id in here.
struct TensorRecord {
  TensorKind kind = TensorKind::computed;
  ElementType type = ElementType::f32;
  std::string name;
  std::string role;                  ///< Without a name: its operator, or a suffix to its owner's name.
  std::optional<TensorId> named_by;  ///< The nearest tensor behind it that has a name, or its owner.
  Where where;
  OpTraits traits;
  shape::ShapeId shape = 0;
  ScopeId scope = root_scope;

  std::vector<TensorId> operands;
  std::optional<TensorId> owner;  ///< For a temporary, its operator's result or its scan.
  std::vector<TensorId> stages;   ///< The staged state that its forward code writes.
  std::vector<Requirement> requirements;
  Steps forward;
  Steps backprop;
  bool has_grad = false;
  bool requires_grad = false;  ///< It has one whatever its operands have.
  /// It is in a function's body, and so has none. Its copies in `Function::apply` do, if an operand does.
  bool copies_may_have_grad = false;
  bool is_argument = false;  ///< A function's parameter.

  std::unique_ptr<Stored> stored;
  std::unique_ptr<Callable> callable;
  std::shared_ptr<const ScanRecord> scan;  ///< For the tensor whose code is a scan's loops.
  /// For a tensor that `grad` made, the operator or scan whose backprop it computes.
  std::optional<TensorId> differentiates;
  std::vector<shape::ShapeId> views;  ///< The other shapes that code sees it, or a part of it, in.
  Anchor anchor;
};

/// The body of a loop, a `when` or a function.
struct ScopeRecord {
  ScopeId parent = root_scope;
  std::optional<TensorId> counter;
  std::optional<TensorId> function;  ///< The innermost function that it is in.
};

/// The operator whose code is being written.
struct OpContext {
  TensorId result = 0;
  std::vector<Ref> slots;  ///< The values of the result and the operands.
  shape::ConstraintId logic = 0;
  std::vector<IteratorPtr> iterators;
  std::map<std::string, Ref> temps;
};

/// Code that is being written. The bodies of operators, loops and functions nest, so these form a stack.
struct Recording {
  Steps steps;
  ScopeId scope = root_scope;
  OpContext* op = nullptr;
  bool is_differentiable = false;  ///< Tensors made in it may have gradients.
};

/// What `GraphState::add_variable` needs. The members are those of `TensorRecord`.
struct VariableSpec {
  std::string name;
  std::string role;
  std::optional<TensorId> named_by;
  Shape shape;
  ElementType type = ElementType::f32;
  Where where;
};

/// All that a `Graph` holds. Tensors, code and routines are handles into it.
struct GraphState : std::enable_shared_from_this<GraphState> {
  explicit GraphState(GraphOptions given);

  /// Adds a tensor to the scope that is being written or, if it is stored or an input, to the root scope.
  Tensor add(TensorRecord record, const OpenShape& shape, shape::ShapeKind kind);
  /// Adds a computed tensor that has no forward code: other code writes it.
  Tensor add_variable(VariableSpec variable);
  Tensor handle(TensorId id);
  /// Throws if the tensor is none, or belongs to another graph.
  TensorId id_of(const Tensor& tensor) const;

  std::string name_of(TensorId id) const;
  /// "'fc1' (mlp.cpp:14)"
  std::string describe(TensorId id) const;
  /// "the assignment to 'fc1' (mlp.cpp:14) at mlp.cpp:20: FAULT"
  Error error_in(const Assign& assign, std::string_view fault) const;
  void require_type(TensorId id, ElementType type) const;
  Shape shape_of(TensorId id) {
    const std::scoped_lock lock(solving);
    return solver.close(tensors[id].shape);
  }
  Ref ref(TensorId id, Field field = Field::value);
  /// The solver's id for one of the tensor's `views`, which is added if it is new.
  shape::ShapeId view(TensorId id, const Shape& shape);
  /// A stored tensor's memory, allocated and initialised on first use. It widens a narrow value, and then
  /// never moves.
  std::span<std::byte> memory(TensorId id, Field field);
  /// Throws if the tensor holds integers, and this is none of them.
  void require_holdable(TensorId id, ExactNumber value) const;

  ScopeId current_scope() const { return recordings.empty() ? root_scope : recordings.back().scope; }
  ScopeId add_scope();
  /// Whether tensors that are made now may have gradients.
  bool is_differentiable() const { return recordings.empty() || recordings.back().is_differentiable; }
  /// The operator whose code is being written, if any.
  OpContext* current_op() const { return recordings.empty() ? nullptr : recordings.back().op; }
  /// The innermost recording. Throws if there is none.
  Recording& recording();
  /// Calls the body inside a new recording, and gives what it wrote.
  Steps record(Recording fresh, const std::function<void()>& body);

  GraphOptions options;
  shape::Solver solver;
  /// Asking the solver changes it, and routines on several threads ask when they meet new sizes. They then
  /// also ask the budget, and so the pool.
  mutable std::recursive_mutex solving;
  runtime::Pool pool;
  int64_t returned_bytes = 0;  ///< Of the pool: what widened parameters have left behind.
  /// How often a parameter was widened, frozen or unfrozen. Plans may be outdated after that.
  std::atomic<int64_t> weight_changes = 0;
  // The routines share these, and hold them.
  std::weak_ptr<Arena> arena;
  std::weak_ptr<MemoryBudget> budget;
  /// Made by the first plan that keeps a quantised weight.
  std::shared_ptr<KeptWeights> kept_weights;
  IdTable<TensorRecord> tensors;
  std::map<std::string, TensorId> names;
  Roots roots;
  IdTable<ScopeRecord> scopes;
  std::deque<Recording> recordings;
  std::map<std::string, int64_t> random_paths;  ///< How often each was used.

  // For `free_unreachable`. Code names tensors by id, so handles alone do not tell what is needed.
  std::vector<std::weak_ptr<const Steps>> codes;
  std::vector<std::weak_ptr<const Gathered>> routines;
  int64_t constant_bytes = 0;
  int64_t bytes_after_freeing = 0;
};

/// The way into the public handles.
struct Internals {
  static TensorId id(const Tensor& tensor) { return tensor.id_; }
  /// Throws if the tensor is none, or its graph is gone.
  static std::shared_ptr<GraphState> state(const Tensor& tensor);
  static const std::shared_ptr<GraphState>& state(const Graph& graph) { return graph.state_; }
  static std::shared_ptr<GraphState> state(const Code& code) { return code.graph_.lock(); }
  static bool belongs_to(const Tensor& tensor, const GraphState& state);
  static const TermPtr& term(const Expr& expr) { return expr.term_; }
  static const Expr& expr(const Merged& merged) { return merged.expr_; }
  static const IndexTerms& terms(const Index& index) { return *index.terms_; }
  static const LeftSide& left(const Target& target) { return *target.left_; }
  static const Steps* steps(const Code& code) { return code.steps_.get(); }

  static Graph graph(std::shared_ptr<GraphState> state) { return Graph(std::move(state), nullptr); }
  static Tensor tensor(GraphState& state, TensorId id);
  static Expr expr(TermPtr term) { return Expr(std::move(term)); }
  static Merged merged(const Expr& expr) { return Merged(expr); }
  static Index index(IndexTerms terms) { return Index(std::make_shared<const IndexTerms>(std::move(terms))); }
  static Target target(LeftSide left) { return Target(std::make_shared<const LeftSide>(std::move(left))); }
  static Place place(Ref ref, Where where);
  static Code code(GraphState& state, Steps steps);
};

}  // namespace graft::detail
