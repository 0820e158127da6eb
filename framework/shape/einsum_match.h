#pragma once

#include "framework/shape/logic.h"

namespace graft::shape {

/// What a spec's labels and row variables stand for, as far as the members' shapes tell. Throws Mismatch.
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
  struct Source {
    size_t member;
    std::string part;
    std::string found;
  };
  struct Label {
    Axis axis;
    bool is_batch;
    Source source;
  };
  struct Variable {
    size_t rank;
    Source source;
  };
  struct Affine {
    AxisPattern pattern;
    Size size;
    Source source;
  };

  void match_row(const RowPattern& pattern, const Row& row, size_t batch_rank, const Source& source);
  void match_flat(size_t member, const OpenShape& shape);
  void match_axis(const AxisPattern& pattern, const Axis& axis, bool is_batch, const Source& source);
  void solve_affine_axes();
  bool solve(const Affine& affine);
  [[noreturn]] static void fail(const Affine& affine, const std::string& expected);
  std::optional<std::vector<AxisPattern>> expand(const RowPattern& pattern) const;
  Axis axis_of(const AxisPattern& pattern) const;
  void fill_flat(const RowPattern& pattern, OpenShape& shape) const;

  const Logic& logic_;
  std::map<std::string, Label> labels_;
  std::map<std::string, Variable> variables_;
  std::vector<Affine> affine_;
};

}  // namespace graft::shape
