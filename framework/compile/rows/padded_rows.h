#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "framework/ir/code.h"
#include "framework/ir/visit.h"

/// Where code for rounded-up sizes has padding. mask_padding.cpp keeps that out of the results.
namespace graft::compile {

/// For each extent that was rounded up, the node that tells at run time how much of it is real.
using RealCounts = std::map<int64_t, ir::NodeId>;

/// Where a node has padding: it is `blocks` arrays of `rows` rows each, whose last rows are not real.
struct PaddedAxis {
  int64_t blocks = 1;
  int64_t rows = 0;
  int64_t row_elements = 1;
};

/// Nothing if the node has none.
std::optional<PaddedAxis> padded_axis(const ir::Node& node, const RealCounts& counts);

/// `table[id[i]]`, but not `table[id[i] + 1]` or `table[id[other[i]]]`.
bool is_plain_lookup(const ir::Index& index);

/// One assignment's padded iterator, if it has one, and how its parts use that.
class PaddedRows {
 public:
  /// All three must outlive it.
  PaddedRows(const ir::Assignment& assignment, const ir::Nodes& nodes, const RealCounts& counts);

  bool exist() const { return !iterators_.empty(); }
  bool can_be_masked() const;
  /// Whether each row has a row of its own in the access's node.
  bool run_along(const ir::Access& access) const;
  /// Whether the padding reaches only padding through the access, once its lookups are checked.
  bool keep_to_padding(const ir::Access& access) const;
  /// The value in real rows, and the constant in the padding.
  ir::Expr masked(ir::Expr value, ir::Expr number) const;

 private:
  /// Whether the part differs from row to row.
  template <class Part>
  bool vary(const Part& part) const {
    return exist() &&
           ir::any_part(part, [&](const ir::Index& index) { return index.scale(iterators_.front()) != 0; });
  }

  bool is_the_row(const ir::Subscript& subscript) const;
  bool goes_by_rows(const ir::Access& access) const;
  bool looks_up_in_padded(const ir::Subscript& subscript) const;

  const ir::Assignment& assignment_;
  const ir::Nodes& nodes_;
  const RealCounts& counts_;
  std::vector<size_t> iterators_;
};

}  // namespace graft::compile
