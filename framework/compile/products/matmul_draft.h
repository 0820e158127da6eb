#pragma once

#include <optional>
#include <vector>

#include "framework/ir/code.h"

namespace graft::compile {

/// A product on its way to becoming a matmul (see ir/matmul.h). Its iterators are sorted by the part that
/// they play, and merged where all three matrices allow. Several may still play one part.
class MatmulDraft {
 public:
  enum class Operand : uint8_t { a, b, c };

  /// Nothing unless the assignment is a product with an m, an n and a k that are each longer than 1, or one
  /// of a vector and a large frozen weight. That has no m, until `finish` gives it one of extent 1.
  static std::optional<MatmulDraft> of(const ir::Assignment& assignment, const ir::Nodes& nodes);

  /// Whether a library can use the matrix as it lies: one stride is 1, and its rows do not overlap.
  bool is_direct(Operand operand) const;

  /// Points A or B at a dense temporary. Gives the statement that fills it, before the matmul.
  ir::Assignment pack_factor(Operand factor, ir::Nodes& nodes);
  /// Points C at a dense temporary. Gives the statement that delivers it, after the matmul.
  ir::Assignment pack_result(ir::Nodes& nodes);

  /// All three matrices must be direct. Of several m or n iterators, the outer ones become batch axes.
  ir::Assignment finish(const ir::Nodes& nodes) &&;

 private:
  /// In the order in which the iterators come. `alone` is summed within one factor, before the product.
  enum class Role : uint8_t { batch, m, n, k, alone, unused };

  explicit MatmulDraft(ir::Assignment statement);

  const ir::Access& matrix(Operand operand) const;
  Role role(size_t iterator) const;
  /// Leaves out those of extent 1.
  std::vector<size_t> iterators_as(Role wanted) const;
  void sort_iterators();
  bool is_vector_times_large_weight(const ir::Nodes& nodes) const;
  bool has_one_k_stride(const ir::Access& factor) const;
  bool lies_in_lines(const ir::Access& matrix, Role along, Role across) const;

  ir::Assignment statement_;
};

/// Whether the assignment would become a matmul without any packing.
bool is_direct_matmul(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::compile
