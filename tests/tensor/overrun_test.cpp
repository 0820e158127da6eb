// The checks for stray writes are only worth their time if they can fail.
#include "framework/runtime/buffer.h"
#include "framework/runtime/overrun_guard.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

TEST(OverrunGuard, NamesTheValueThatAKernelWritesPast) {
  ir::Nodes nodes;
  const ir::Function kernel{.parameters = {nodes.add({.origin = {.name = "logits"}, .dims = {3}})}};
  const runtime::Buffer arena(2 * runtime::alignment, "an arena");
  const runtime::OverrunGuard guard(nodes, {arena.data(), static_cast<size_t>(arena.size())});
  const auto write_floats = [&](int count) {
    void* const address = arena.data();
    guard.watch(kernel, false, &address);
    std::fill_n(static_cast<float*>(address), count, 1);
    guard.watch(kernel, true, &address);
  };
  EXPECT_NO_THROW(write_floats(3));
  EXPECT_THAT([&] { write_floats(4); },
              testing::ThrowsMessage<InternalError>(testing::HasSubstr("past the end of logits")));
}

}  // namespace
}  // namespace graft::test
