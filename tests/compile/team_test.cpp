// The runtime's team of threads, and its joins of partials.
#include "framework/runtime/team.h"

#include <chrono>
#include <semaphore>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "framework/cpu/backend.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/denormals.h"
#include "framework/runtime/joins.h"
#include "framework/runtime/threads.h"

namespace graft::test {
namespace {

TEST(Team, RunsEachPartOnceAndEachPhaseAfterTheLast) {
  const runtime::FlushDenormals flush(cpu::backend());
  for (const size_t size : {1, 2, 3, 7, 64}) {
    runtime::Team team(cpu::backend(), size);
    std::vector<int> counts(size);
    std::vector<int> wanted(size);
    const auto phases = [&] {
      for (size_t phase = 0; phase < 50; ++phase) {
        const size_t parts = 1 + phase % size;
        team.run_phase(parts, [&](size_t part) { ++counts[part]; });
        for (size_t part = 0; part < parts; ++part) ++wanted[part];
        ASSERT_EQ(counts, wanted);
      }
    };
    team.lead(phases);
    phases();
  }
}

// Neither part ends before the other has begun, so the leader cannot stand in for a thread that is not woken.
TEST(Team, WakesThreadsThatHaveFallenAsleep) {
  if (runtime::guaranteed_threads(2) < 2) GTEST_SKIP() << "OpenMP gives no second thread";
  const runtime::LibraryThreads not_dynamic(2);
  constexpr std::chrono::milliseconds nap{5};
  constexpr std::chrono::seconds patience{20};
  const runtime::FlushDenormals flush(cpu::backend());
  runtime::Team team(cpu::backend(), 2);
  std::binary_semaphore begun(0);
  const auto meet = [&](size_t part) {
    if (part == 0) {
      EXPECT_TRUE(begun.try_acquire_for(patience));
    } else {
      begun.release();
      std::this_thread::sleep_for(nap);  // Now the leader falls asleep.
    }
  };
  team.lead([&] {
    std::this_thread::sleep_for(nap);
    team.run_phase(2, meet);
  });
}

TEST(Team, TheCallerLeadsAndGetsTheFirstFailure) {
  const runtime::FlushDenormals flush(cpu::backend());
  runtime::Team team(cpu::backend(), 3);  // One fewer than the parts.
  const std::thread::id caller = std::this_thread::get_id();
  const auto failing = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    team.run_phase(4, [](size_t part) {
      if (part >= 2) throw std::runtime_error(std::to_string(part));
    });
  };
  EXPECT_THAT([&] { team.lead(failing); }, testing::ThrowsMessage<std::runtime_error>("2"));
  EXPECT_NO_THROW(team.lead([&] { team.run_phase(4, [](size_t /*part*/) {}); }));
}

// Each copy is far smaller than the one before, so any other order gives other bits.
TEST(Team, JoinsCopiesInTheOrderOfTheThreadsHoweverTheyAreCut) {
  constexpr size_t threads = 7;
  constexpr size_t elements = 5003;
  const runtime::Partial partial{.node = ir::NodeId{0}, .elements = elements, .reset = true};
  const runtime::Joins joins(
      {.sections = {{.partials = {partial}}},
       .parts = std::vector<std::vector<runtime::Share>>(threads, {runtime::Share{}})});
  ASSERT_EQ(joins.parts(), threads);

  std::vector<runtime::Buffer> buffers;
  std::vector<std::byte*> workspaces;
  std::vector<float> wanted(elements);
  for (size_t thread = 0; thread < threads; ++thread) {
    workspaces.push_back(buffers.emplace_back(partial.bytes(), "a test's workspace").data());
    auto* const copy = reinterpret_cast<float*>(workspaces.back());
    for (size_t i = 0; i < elements; ++i) {
      copy[i] = static_cast<float>(i) / static_cast<float>(1 + 1000 * thread * thread);
      wanted[i] += copy[i];
    }
  }
  std::vector<float> target(elements, 1);
  void* const address = target.data();
  for (size_t part = 0; part < joins.parts(); ++part) joins.run(part, cpu::backend(), &address, workspaces);
  EXPECT_EQ(target, wanted);
}

}  // namespace
}  // namespace graft::test
