#pragma once

#include "framework/tensor/op.h"

namespace graft::detail {

/// One use of an operator. It checks the operands, with errors that show the operator, the caller's line and
/// every operand's shape, and then makes the result.
class OpCall {
 public:
  /// The first operand is required. Of the others, those that are no tensor are left out.
  OpCall(std::string name, const std::vector<Tensor>& operands, Where where);

  Where where() const { return where_; }
  /// The fault, after the operator and the caller's line.
  std::string message(const std::string& fault) const;
  [[noreturn]] void fail(const std::string& fault) const;

  /// The axis number from 0 up.
  size_t axis(const Tensor& t, int axis) const;
  /// `layout` says what the axes should be: "[n, channels, length]".
  void require_rank(const Tensor& t, size_t rank, const std::string& layout) const;
  void require_rank_from(const Tensor& t, size_t lowest, const std::string& layout) const;
  void require_integers(const Tensor& t) const;
  /// From 0 to 1.
  void require_fraction(const std::string& what, double number) const;
  /// An optional position that is known at run time, as an operand: 0 if there is none.
  Expr offset(const Tensor& symbol) const;
  /// The same, or integers [samples] with a position for each sample.
  Expr offset(const Tensor& positions, const Size& samples, const Index& sample);

  // Sizes that depend on symbols are checked when those are bound.

  void require_equal(const std::string& what, const Size& size, const Size& expected);
  void require_at_most(const std::string& what, const Size& size, const Size& limit);
  void require_at_least(const std::string& what, const Size& size, const Size& limit);
  /// The size of each of so many equal groups.
  Size divided(const std::string& what, const Size& size, const Size& groups);
  /// For an optional weight or bias, whose shape may still be open.
  void require_vector(const std::string& what, const Tensor& t, const Size& length);

  /// Fills in the spec's name and requirements, and its operands unless it has its own. A narrow type
  /// becomes f32 or i32.
  Tensor make(OpSpec spec) const;
  /// The same for an operator that only moves elements, so bools stay bools.
  Tensor rearrange(OpSpec spec) const;

 private:
  Tensor make_of_its_type(OpSpec spec) const;

  std::string name_;
  std::vector<Tensor> operands_;
  Where where_;
  std::vector<Requirement> requirements_;
};

/// The code of operators that only move elements, and of those that multiply and add up.
void copy(const Slots& s);
void multiply_add(const Slots& s);

}  // namespace graft::detail
