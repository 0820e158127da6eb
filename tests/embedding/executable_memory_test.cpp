// A process that may not run the code that it generates.
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

// As systemd's MemoryDenyWriteExecute does it, for this process alone.
bool deny_executable_memory() {
  constexpr uint32_t protection = offsetof(seccomp_data, args) + 2 * sizeof(uint64_t);
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, protection),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{.len = filter.size(), .filter = filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// The loss and the gradients of a step with a convolution, a matmul and fused loops.
Floats one_step(Backend backend) {
  const Graph g({.seed = 1, .threads = 2, .backend = backend});
  const Tensor images = sample_uniform(g, {.batch = {4}, .output = {3, 6, 6}});
  const Tensor filter = g.param("filter", OpenShape::exactly({.output = {8, 3, 3, 3}}));
  const Tensor weight = g.param("weight", OpenShape::exactly({.output = {5, 8 * 4 * 4}}));
  const Tensor loss = mean(square(linear(flatten(tanh(conv2d(images, filter, {})), 1, -1), weight, {})));
  Routine step = g.compile(grad_update(loss));
  step.run();
  Floats results = step.read(loss);
  for (const Tensor& each : {filter, weight})
    results.insert(results.end(), each.grad_floats().begin(), each.grad_floats().end());
  return results;
}

[[noreturn]] void compare_without_executable_memory() {
  EXPECT_TRUE(deny_executable_memory());
  EXPECT_THAT(one_step(Backend::fused), are_near(one_step(Backend::interpreter)));
  std::_Exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

TEST(ExecutableMemory, IsNotNeeded) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fresh process, in which oneDNN has generated nothing.
  EXPECT_EXIT(compare_without_executable_memory(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace graft::test
