#pragma once

#include <functional>
#include <variant>

#include "framework/ir/expr.h"

namespace graft::ir {

struct Statement;

/// A sequence. The empty one is the no-op.
using Code = std::vector<Statement>;

/// What runs an assignment. It never changes the meaning, but each library engine promises a form. In that of
/// a matmul or a convolution, the value is the product of two loads and the target is added to.
enum class Engine : uint8_t {
  vector,
  /// Iterators: any batch axes, m, n, k. C[m, n] += (A[m, k] * B[k, n]) * a constant.
  matmul,
  /// Iterators: sample, group, output channel, input channel, output positions, kernel positions.
  convolution,            ///< features =+ image * filter
  convolution_to_image,   ///< image =+ features * filter
  convolution_to_filter,  ///< filter =+ features * image
  /// All the statements of its section run as one stage. Their forms are in ir/attention.h.
  attention,
  /// Rotates the rows of a matrix and rounds them to 8 bits. The forms are in ir/quantise.h.
  quantise,
};

/// One of the fuser's candidates: an assignment, its *head*, with the embedded ones that are computed for it.
struct Candidate {
  /// Why the head does not wait for a consumer itself.
  enum class Reason : uint8_t {
    root,
    shared,
    stored,        ///< It writes memory that outlives the run or the function.
    library_call,  ///< A matmul or a convolution.
    reduction,
    last,  ///< Its one consumer comes after a loop, a condition or a call has begun.
  };

  NodeId head = NodeId::none;  ///< The head's target.
  Reason reason = Reason::root;
};

/// `target accumulator= value` at every point of the space. The right side is read before the left is
/// touched.
struct Assignment {
  Extents space;
  Access target;
  Accumulator accumulator = Accumulator::set;
  bool reset = false;  ///< First fill the target's whole node with the accumulator's neutral value.
  Expr value;
  Engine engine = Engine::vector;
  Where where;
  Candidate candidate;  ///< Set by the pass `embed`. Like `where`, it is only for people.
};

struct Block {
  std::string name;
  Code body;
};

/// Runs the body with the counter at 0 to count - 1, or the other way round.
struct Loop {
  NodeId counter = NodeId::none;
  int64_t count = 0;
  bool reversed = false;
  Code body;
};

/// Runs the body if the condition, a node of one element, is not zero.
struct When {
  NodeId condition = NodeId::none;
  Code body;
};

/// Assignments whose first iterator can be cut into the same `rows` parts. Running all of them on one part
/// after another, or on several parts at once, gives what the plain sequence gives. Before the
/// fuser makes the others, the only sections are those of attention and of quantisation.
struct Section {
  int64_t rows = 1;
  Code body;
};

/// Defines a function for the whole sequence around it. Nodes are passed and captured by reference.
struct Function {
  NodeId name = NodeId::none;
  std::vector<NodeId> parameters;
  std::vector<NodeId> locals;  ///< Each call has its own.
  Code body;
  bool is_kernel = false;       ///< A fused group: the body is independent sections.
  size_t extra_parameters = 0;  ///< How many of the parameters, at the end, lifting added.
  int max_depth = 1;            ///< How many calls of it may be under way at once.
};

/// A node or a function. With `bound`, a partial application: these follow the arguments of a later call.
struct Argument {
  NodeId node = NodeId::none;
  std::vector<NodeId> bound;
};

struct Call {
  NodeId callee = NodeId::none;
  std::vector<Argument> arguments;
};

/// A statement that all replicas run together.
struct Exchange {
  enum class Kind : uint8_t {
    gather,  ///< Fills the merge buffer, [replicas, ...], with the source as each replica holds it.
    /// These two add up the replicas' buffers in place, in rank order, so the source is the buffer. Nothing
    /// may touch it between them, and sums finish in the order in which they start.
    start_sum,
    finish_sum,
  };

  NodeId source = NodeId::none;
  NodeId buffer = NodeId::none;
  Kind kind = Kind::gather;
};

/// Code that is built when it is forced.
struct Lazy {
  std::function<Code()> force;
};

template <class Kind, class Variant>
inline constexpr bool is_kind_of = false;
template <class Kind, class... Kinds>
inline constexpr bool is_kind_of<Kind, std::variant<Kinds...>> = (std::is_same_v<Kind, Kinds> || ...);

struct Statement : std::variant<Assignment, Block, Loop, When, Section, Function, Call, Exchange, Lazy> {
  Statement() = default;
  /// From exactly one of the kinds, so that traversals can tell a function on statements from one on a kind.
  template <class Kind>
    requires is_kind_of<std::remove_cvref_t<Kind>, variant>
  Statement(Kind&& kind) : variant(std::forward<Kind>(kind)) {}

  template <class Kind>
  Kind* as() {
    return std::get_if<Kind>(this);
  }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(this);
  }
};

struct Program {
  Nodes nodes;
  Code code;
};

/// Makes one visitor of several lambdas.
template <class... Cases>
struct Match : Cases... {
  using Cases::operator()...;
};

}  // namespace graft::ir
