#pragma once

#include <variant>

#include "framework/ir/op.h"
#include "framework/shape/solver.h"
#include "framework/tensor/code.h"

/// Assignment code as it is written: over tensors, with sizes that may be symbols and shapes that may be
/// open. Gathering orders it for a routine, and lowering turns it into IR for one binding of the sizes.
namespace graft::detail {

using ScopeId = size_t;
inline constexpr ScopeId root_scope = 0;

enum class Field : uint8_t { value, grad };

struct Iterator {
  Size extent;
};
using IteratorPtr = std::shared_ptr<const Iterator>;

struct Ref;

/// One index: `offset + scale * iterator + scale * lookup + ...`.
struct IndexTerms {
  struct Scaled {
    Size scale;
    IteratorPtr iterator;
    std::shared_ptr<const Ref> lookup;  ///< Set instead of the iterator.
  };
  Size offset;
  std::vector<Scaled> terms;
};

/// A tensor's value or gradient, seen as an array of the `indexed` sizes followed by the shape `rest`.
struct Ref {
  static constexpr int every_replica = -1;

  Tensor tensor;
  Field field = Field::value;
  std::vector<IndexTerms> indices;
  Sizes indexed;
  shape::ShapeId rest = 0;
  /// Which member of the statement's logic projects the rest. Without one, the rest has a single element.
  std::optional<size_t> member;
  /// For a slot, the operator whose logic that is.
  std::optional<TensorId> slot_of;
  /// For a merge operand, until its statement is recorded.
  std::optional<int> replica;

  TensorId id() const;
  /// A gradient is f32, however narrow its tensor is.
  ElementType type() const { return field == Field::grad ? ElementType::f32 : tensor.type(); }
};

struct Term;
using TermPtr = std::shared_ptr<const Term>;

/// A node of a scalar expression. Subtrees are shared, and never change.
struct Term {
  ir::Op op = ir::Op::constant;
  std::vector<TermPtr> args;
  double number = 0;
  std::optional<Size> size;  ///< A constant that is a size.
  std::optional<Ref> ref;    ///< What a load reads, or whose elements a random leaf numbers.
  /// A position's index, or a random leaf's key and then its first element.
  std::vector<IndexTerms> indices;
  size_t count = 1;         ///< Of terms in this tree.
  bool is_integer = false;  ///< A leaf is an integer, and an operation works on them.
  bool is_i64 = false;      ///< Those have 64 bits. A number is i64 just if it lies outside i32.
  int64_t integer = 0;      ///< For a number that is i64, as `number` may be rounded.
};

/// What a `Target` or a `Place` holds: all that is known of a statement before its operator and right side.
struct LeftSide {
  Ref ref;
  std::string new_state;  ///< Set instead of the ref: the name in `state("m") = ...`.
  bool reset = false;
  std::string logic;
  Where where;
};

struct Step;
using Steps = std::vector<Step>;

/// `target accumulator= value`
struct Assign {
  Ref target;
  ir::Accumulator accumulator = ir::Accumulator::set;
  bool reset = false;
  TermPtr value;
  std::optional<shape::ConstraintId> logic;  ///< Without one, the statement fills its whole target.
  std::vector<IteratorPtr> iterators;        ///< They come before the logic's in the iteration space.
  Where where;
  bool restores = false;  ///< It gives the target back a value that it had, which makes no new version.
};
using AssignPtr = std::shared_ptr<const Assign>;

/// The tensors that were made while some code was written, from `first` to before `end`.
struct Made {
  TensorId first = 0;
  TensorId end = 0;
  auto operator<=>(const Made&) const = default;
};

/// The routines that a block is for: those compiled while these parameters are all frozen, or the others.
struct FreezingCase {
  std::vector<TensorId> parameters;  ///< Operands of the operator whose code it is.
  bool all_are_frozen = false;
};

struct BlockStep {
  std::string name;
  Steps body;
  bool is_lazy = false;
  Made made;
  std::optional<FreezingCase> only_for;
};

struct LoopStep {
  ScopeId scope = 0;
  TensorId counter = 0;
  Size count;
  bool reversed = false;
  bool resumes = false;  ///< The scope's tensors count as computed: the body restores those that it needs.
  Steps body;
};

struct WhenStep {
  ScopeId scope = 0;
  TensorId condition = 0;
  Steps body;
};

struct CallStep {
  TensorId callee = 0;
  std::vector<TensorId> arguments;
};

/// Fills the buffer, [replicas, ...], with the source as each replica holds it.
struct ExchangeStep {
  Ref source;
  TensorId buffer = 0;
};

/// A function's body, gathered. Only gathering makes these.
struct DefineStep {
  TensorId function = 0;
  Steps body;
};

// The remaining kinds are requests, which gathering replaces with statements.

/// Code that is written when a routine is first compiled, so that it can ask for shapes.
struct LazyStep {
  struct Builder {
    std::function<void()> body;
    ScopeId scope = 0;
    std::optional<Steps> built;
    Made made;
  };
  std::shared_ptr<Builder> builder;
};

/// `consume_forward_code(tensor)`
struct ForwardStep {
  TensorId tensor = 0;
};

/// `zero_grads(loss)`
struct ZeroGradsStep {
  TensorId loss = 0;
};

/// Zeroes the gradients of computed tensors behind the roots, runs the body to seed them, and backpropagates.
struct BackpropStep {
  std::vector<TensorId> roots;
  std::optional<ScopeId> within;  ///< Tensors from outside this scope only collect gradients.
  Steps body;
};

/// Says what the code after it was written for, as an optimizer's is.
struct ExpectationStep {
  TensorId loss = 0;
  std::vector<TensorId> not_frozen;  ///< The loss's parameters.
  std::vector<TensorId> updated;     ///< Those whose gradients it takes for the loss's.
  std::string writer;                ///< The call that wrote it.
};

struct Step : std::variant<AssignPtr, BlockStep, LoopStep, WhenStep, CallStep, ExchangeStep, DefineStep,
                           LazyStep, ForwardStep, ZeroGradsStep, BackpropStep, ExpectationStep> {
  using variant::variant;
};

TermPtr make_term(ir::Op op, std::vector<TermPtr> args);
TermPtr load_term(Ref ref);
TermPtr integer_term(int64_t number);

/// The steps inside a block, a loop or any other step that has a body. Null for the rest.
Steps* body_of(Step& step);
const Steps* body_of(const Step& step);

/// Calls the visitor on every step of this kind, those in nested bodies too.
template <class Kind, class Visitor>
void for_each_of(const Steps& steps, const Visitor& visitor) {
  for (const Step& step : steps) {
    if (const auto* found = std::get_if<Kind>(&step)) visitor(*found);
    if (const Steps* body = body_of(step)) for_each_of<Kind>(*body, visitor);
  }
}

/// Calls `f` on every assignment, those in nested bodies too.
void for_each_assign(const Steps& steps, const std::function<void(const Assign&)>& f);

/// Calls `f` on each ref that is read, lookups too. Neither the target nor a random leaf's ref is read.
void for_each_read(const Assign& assign, const std::function<void(const Ref&)>& f);

/// Calls `f` on each leaf, from left to right.
void for_each_leaf(const Term& term, const std::function<void(const Term&)>& f);

/// The term with `f` applied to a copy of each leaf's ref, from left to right.
TermPtr map_refs(const TermPtr& term, const std::function<void(Ref&)>& f);

}  // namespace graft::detail
