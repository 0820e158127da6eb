#pragma once

#include "framework/shape/logic.h"

namespace graft::shape {

/// What a spec's labels and row variables stand for, as far as the members' shapes tell. Throws Mismatch.
///
///   "...i,oi->...o"  with  8,5|16  and  32,16      "..." is 8,5; i = 16; o = 32
class EinsumMatch {
 public:
  EinsumMatch(const Logic& logic, std::span<const OpenShape> members);

  /// Fills in the member's rows and sizes that are unknown to it and known to the match.
  void fill(size_t member, OpenShape& shape) const;

  /// The member's axes in the rows that follow the spec, with a label for each axis of a row variable.
  std::vector<AxisPattern> expand(size_t member) const;

  /// For members that are closed: throws if they leave a label without a size.
  void require_solved() const;

  Size size_of(const std::string& label) const { return labels_.at(label).axis.size; }

 private:
  // Each of these keeps where it was first met, for messages.
  struct Label {
    Axis axis;
    bool is_batch = false;
    Blamed source;
  };
  struct Variable {
    size_t rank = 0;
    Blamed source;
  };
  /// An axis whose pattern is more than a label, such as `2*o+k`. It is solved once the plain ones are known.
  struct Affine {
    AxisPattern pattern;
    Size size;
    Blamed source;
  };

  void match_row(const RowPattern& pattern, const Row& row, size_t batch_rank, const Blamed& source);
  void match_flat(size_t member, const OpenShape& shape);
  void match_axis(const AxisPattern& pattern, const Axis& axis, bool is_batch, const Blamed& source);
  void solve_affine_axes();
  bool solve(const Affine& affine);
  bool fills_axis(const Affine& affine, const AxisPattern::Term& term);
  size_t leading_batch_axes(const std::vector<AxisPattern>& patterns) const;
  std::optional<std::vector<AxisPattern>> expand(const RowPattern& pattern) const;
  Axis axis_of(const AxisPattern& pattern) const;
  void fill_flat(const RowPattern& pattern, OpenShape& shape) const;

  const Logic& logic_;
  std::map<std::string, Label> labels_;
  std::map<std::string, Variable> variables_;
  std::vector<Affine> affine_;
};

}  // namespace graft::shape
