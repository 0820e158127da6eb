// Watches calls of the C allocator, which operator new and oneDNN use too. A sanitizer has its own allocator.
#ifndef __SANITIZE_ADDRESS__

#include <atomic>

#include <dlfcn.h>

#include "tests/embedding/learner.h"

namespace {

std::atomic<size_t> largest_request = 0;

template <class Function>
Function* note_and_find(Function*& original, const char* name, size_t bytes) {
  if (bytes > largest_request) largest_request = bytes;
  if (original == nullptr) original = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
  return original;
}

}  // namespace

#define WATCHED(name, bytes, ...)            \
  static decltype(name)* original = nullptr; \
  return note_and_find(original, #name, bytes)(__VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
void* malloc(size_t size) noexcept { WATCHED(malloc, size, size); }
void* calloc(size_t count, size_t size) noexcept { WATCHED(calloc, count * size, count, size); }
void* realloc(void* old, size_t size) noexcept { WATCHED(realloc, size, old, size); }
void* aligned_alloc(size_t boundary, size_t size) noexcept { WATCHED(aligned_alloc, size, boundary, size); }
int posix_memalign(void** memory, size_t boundary, size_t size) noexcept {
  WATCHED(posix_memalign, size, memory, boundary, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace graft::test {
namespace {

template <class Action>
size_t largest_allocation(const Action& action) {
  largest_request = 0;
  action();
  return largest_request;
}

TEST(Allocations, InferenceOfOneSampleMakesNone) {
  Learner learner({});
  const Floats input = {0.1F, 0.2F};
  Floats result(2);
  const auto infer = [&] { learner.infer.run({{learner.x, input}, output_to(learner.logits, result)}); };
  EXPECT_GT(largest_allocation(infer), 0) << "the first run compiles";
  EXPECT_EQ(largest_allocation(infer), 0);
}

// oneDNN allocates a little to pass arguments to a primitive.
TEST(Allocations, ATrainingStepMakesNoneForTensors) {
  constexpr int64_t size = 256;
  constexpr size_t row_bytes = size * sizeof(float);
  Learner learner({.threads = 1}, size);
  const Floats features = random_floats(size * Learner::inputs, 1);
  const Integers labels(size);
  const auto step = [&] { learner.step.run({{learner.x, features}, {learner.y, labels}}); };
  EXPECT_GT(largest_allocation(step), row_bytes) << "the first run compiles";
  EXPECT_LT(largest_allocation(step), row_bytes);
}

}  // namespace
}  // namespace graft::test

#endif
