#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// What an operator's code calls its result (`v`, and its gradient `g`) and its operands (`v1`, `g1`, ...).
/// Each slot brings its projection, so `s.g1 += s.g * s.v2` is right for a pointwise product and any einsum
/// alike. Backprop code may only add to an operand's gradient, and a statement on a gradient that does not
/// exist disappears.
struct Slots {
  Place v, g, v1, g1, v2, g2, v3, g3;

  /// Any operand, counted from 1.
  Place value(size_t operand) const;
  Place grad(size_t operand) const;

  /// A value that lives from forward code to backprop. The first call declares it, and later ones find it.
  /// Without a shape, it is a slot like `v`.
  Place temp(const std::string& name) const;
  Place temp(const std::string& name, const Shape& shape, ElementType type = ElementType::f32) const;
};

/// In forward code, the result and the temporaries start at their first accumulator's neutral value, or at
/// zero.
using OpCode = std::function<void(const Slots&)>;

/// A relation between sizes that an operator relies on. It is checked as soon as both are known.
struct Requirement {
  enum class Relation : uint8_t { equal, at_most };
  Size left;
  Relation relation = Relation::equal;
  Size right;
  std::string what;  ///< "the number of labels", for the message.
};

/// A function that other runtimes have a fast kernel for. Graft runs the operator's code all the same, but an
/// export names the function in place of the one statement that writes the result.
struct StandardFunction {
  enum class Name : uint8_t {
    none,
    gelu,
    softmax,
    masked_softmax,  ///< A row of all -inf gives zeros.
    layer_norm,      ///< Over the last axis. The operands are x, then any weight, and then any bias.
  };
  Name name = Name::none;
  size_t axis = 0;     ///< Of a softmax.
  double epsilon = 0;  ///< Of a norm.
};

/// What an operator is like, beyond what its code plainly shows. Gradient accumulation and validation go by
/// it when they put a loss together from the parts of a batch. Most operators need not say.
struct OpTraits {
  /// How it combines elements along the axes that it works on.
  enum class Combines : uint8_t {
    as_written,   ///< Not at all, or in a single `+=`, which its code shows.
    by_sum,       ///< Each element adds a term of its own.
    by_mean,      ///< The same, divided by the number of the operand's elements.
    nonlinearly,  ///< A reduction whose parts do not add up, as those of a maximum or a variance.
    in_place,     ///< It keeps the axis, but each element depends on the others along it, as in a softmax.
  };
  Combines combines = Combines::as_written;
  /// A loss that says whether it is a sum or a mean, so its sum is never a mean in disguise.
  bool states_its_reduction = false;
  StandardFunction computes;
};

/// All that defines an operator. Its slots' projections come from one of three sources.
struct OpSpec {
  std::string name;
  std::vector<Tensor> operands;

  /// 1. A logic, which also infers the shapes: "." (pointwise), "@", "T" or an einsum spec.
  std::string logic = ".";
  /// 2. The result's shape and explicit indices, for the result and then for each operand.
  /// 3. The shape alone: the slots are whole tensors, and each statement brings its own logic or indices.
  std::optional<Shape> shape;
  std::vector<Indices> projections;

  ElementType type = ElementType::f32;
  GradSpec grad = GradSpec::if_needed;
  std::vector<Requirement> requirements;

  OpCode forward;
  /// Left out, it is derived from the forward code. In a pointwise operator it adds exactly 0 where `g` is 0.
  OpCode backprop;

  OpTraits traits;
};

/// Calls the spec's code once, before it returns. The graph is needed only if there are no operands.
Tensor make_op(const OpSpec& spec, Where where = Where::current());
Tensor make_op(const Graph& graph, const OpSpec& spec, Where where = Where::current());

/// Operators whose operands broadcast.
Tensor pointwise_op(const std::string& name, const std::vector<Tensor>& operands, const OpCode& forward,
                    const OpCode& backprop = {}, Where where = Where::current());
Tensor unary_op(const std::string& name, const Tensor& t, const OpCode& forward, const OpCode& backprop = {},
                Where where = Where::current());
Tensor binary_op(const std::string& name, const Tensor& a, const Tensor& b, const OpCode& forward,
                 const OpCode& backprop = {}, Where where = Where::current());

/// The same value, through which no gradient flows.
Tensor stop_gradient(const Tensor& t, Where where = Where::current());

/// The part of `t` at position `symbol` of its first axis, which changes between runs without a new compile.
Tensor batch_slice(const Tensor& t, const Tensor& symbol, Where where = Where::current());

}  // namespace graft
