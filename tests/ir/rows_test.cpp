#include "framework/ir/rows.h"

#include <optional>

#include <gtest/gtest.h>

namespace graft::ir {
namespace {

// The cases in the comment on Window.
TEST(RowWindows, SayWhichAddressesBelongToWhichRow) {
  const NodeId node{0};
  const Index b = Index::iterator(0);
  const Index i = Index::iterator(1);
  const Index t = Index::iterator(2);
  const Index next_b = Index{.offset = 1}.add(b);
  const Extents space{8, 100, 5};
  const Window whole_rows{.period = 800, .phase = 0};

  EXPECT_EQ(row_window(access(node, {8, 100}, {b, i}), space), whole_rows);
  EXPECT_EQ(row_window(whole(node, {800}), {800}), whole_rows);
  EXPECT_EQ(row_window(access(node, {5, 8, 100}, {t, b, i}), space), whole_rows);
  EXPECT_EQ(row_window(access(node, {9, 100}, {next_b, i}), space), (Window{.period = 800, .phase = 100}));
  EXPECT_EQ(row_window(access(node, {100, 8}, {i, b}), space), (Window{.period = 8, .phase = 0}));
  EXPECT_EQ(row_window(access(node, {100}, {i}), space), std::nullopt);
}

TEST(RowWindows, RowsThatOverlapHaveNone) {
  const Index sliding = Index::iterator(0).add(Index::iterator(1));
  EXPECT_EQ(row_window(access(NodeId{0}, {10}, {sliding}), {8, 3}), std::nullopt);
}

}  // namespace
}  // namespace graft::ir
