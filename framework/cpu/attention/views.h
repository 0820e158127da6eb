#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "framework/cpu/attention/blocks.h"
#include "framework/ir/attention.h"
#include "framework/ir/functions.h"
#include "framework/runtime/stage.h"

namespace graft::cpu::attention {

/// What one strip sees of a node: a matrix that starts at the strip's first query and at key 0.
struct View {
  enum class Home : uint8_t {
    operand,    ///< The node's own memory.
    strip,      ///< Scratch memory for the whole strip.
    chunk,      ///< Scratch memory for one chunk of keys.
    registers,  ///< It never leaves one loop.
  };

  Home home = Home::operand;
  ir::Access access;
  /// Without lookups, at a strip's point. That has one more coordinate than the space: the strip's part.
  ir::Index address;
  bool has_lookups = false;
  ElementType type = ElementType::f32;
  int64_t element_bytes = sizeof(float);
  int64_t query_stride = 0;
  int64_t key_stride = 0;
  int64_t width_stride = 0;
  int64_t width = 1;
  /// In the scratch memory, in bytes.
  int64_t offset = 0;

  /// The elements of these many queries or keys, whichever it has. It has not both.
  Block block(float* start, int64_t queries, int64_t keys) const;
};

/// Gives the vector back end a strip's statements as loops over keys and queries alone.
///
///     p[b, q, k] = select(position(k) <= position(q), s[b, q, k] + bias[b, k], -inf)
///  => view 0[k, q] = select(position(k) <= position(q) + starts[0], view 1[k, q] + view 2[k], -inf)
///
/// Their nodes are the stage's own, then `point` and `starts`, and then one for each view.
class StripViews {
 public:
  StripViews(const ir::Attention& form, const ir::ClosedFunction& code, int64_t queries);

  /// The number of the access's view. Locals are in registers until they are given another home.
  size_t view_of(const ir::Access& access, const ir::Extents& space);
  /// A view of one chunk, for a copy of the operand that lies as squares do.
  size_t add_copy_of(size_t operand);
  View& operator[](size_t view) { return views_[view]; }
  const std::vector<View>& all() const { return views_; }

  /// For a row or a pointwise statement.
  ir::Assignment to_loop(const ir::Assignment& statement);
  /// Over the iterators of such a loop.
  ir::Access access_to(size_t view) const;

  const ir::Nodes& nodes() const { return nodes_; }
  /// It holds a strip's coordinates, as integers. Random numbers look them up.
  ir::NodeId point_node() const { return point_; }
  /// It holds the values of `starts()` at a strip's point, as floats.
  ir::NodeId starts_node() const { return starts_node_; }
  const std::vector<ir::Index>& starts() const { return starts_; }
  size_t first_view_node() const { return static_cast<size_t>(starts_node_) + 1; }

 private:
  size_t add(View view);
  void localise(ir::Expr& expr, const ir::Extents& space);
  ir::Expr local_position(const ir::Index& index);

  ir::Attention form_;
  int64_t queries_;
  std::set<ir::NodeId> locals_;
  ir::Nodes nodes_;
  ir::NodeId point_;
  ir::NodeId starts_node_;
  std::vector<View> views_;
  std::vector<ir::Index> starts_;
};

}  // namespace graft::cpu::attention
