// What a long-running process holds on to. A sanitizer has its own allocator, which keeps what is freed.
#ifndef __SANITIZE_ADDRESS__

#include <fstream>

#include <malloc.h>
#include <oneapi/dnnl/dnnl.hpp>
#include <unistd.h>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

constexpr int64_t megabyte = 1'000'000;

int64_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int64_t resident_bytes() {
  int64_t all_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

TEST(Growth, ExpressionsThatAreDroppedGiveTheirMemoryBack) {
  const Graph g;
  const Tensor w = g.param("w", {.output = {3}}, init::constant(1));
  const int64_t before = heap_bytes();
  for (int i = 0; i < 10'000; ++i) g.compile(sum(w * g.constant({1, 2, 3})));
  EXPECT_LT(heap_bytes() - before, 4 * megabyte);
  EXPECT_EQ(evaluate(sum(w)), Floats{3});
}

TEST(Growth, AFewLargeConstantsCountAsMuchAsManySmallTensors) {
  const Graph g;
  const Floats values(megabyte, 1);
  const int64_t before = resident_bytes();
  for (int i = 0; i < 30; ++i) g.compile(g.constant({.output = {megabyte}}, values));
  EXPECT_LT(resident_bytes() - before, 30 * megabyte);
}

TEST(Growth, ManyBatchSizesLeaveLittleInOneDnnsCacheAndItsCapacityAsItWas) {
  const Graph g({.threads = 1});
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {8}});
  const auto model = make_model(g.scope(), {.kind = "mlp", .input = {8}, .outputs = 3, .hidden = {16}});
  Routine routine = g.compile((*model)(x, Mode::eval));
  const int capacity = dnnl::get_primitive_cache_capacity();
  const int64_t before = resident_bytes();
  for (size_t batch = 1; batch <= 4000; batch += 7) routine.run({{x, Floats(batch * 8)}});
  EXPECT_LT(resident_bytes() - before, 60 * megabyte);
  EXPECT_EQ(dnnl::get_primitive_cache_capacity(), capacity);
}

}  // namespace
}  // namespace graft::test

#endif
