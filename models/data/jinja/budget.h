#pragma once

#include <cstddef>

#include "framework/base/error.h"
#include "framework/base/text.h"

// A template comes with a model, from a stranger. These limits keep it from taking the machine.

namespace graft::jinja {

/// Thrown where the line is not known. The parser and the interpreter add the place.
struct Fault : Error {
  using Error::Error;
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... cause) {
  throw Fault(text(cause...));
}

/// Published templates have up to about 30 kB.
constexpr size_t longest_source = 1'000'000;

/// For brackets and blocks in the source, and for lists and dicts in values. All are walked by recursion.
constexpr int deepest_nesting = 100;

/// For expressions, blocks and macro calls that are under way at once.
constexpr int deepest_evaluation = 400;

/// A step is an expression, a turn of a loop, or this many bytes read or made. So steps bound memory too.
constexpr size_t bytes_per_step = 16;

/// While one exists, `spend` draws on it. It is found through the thread, so that no operation on a value can
/// forget to pass it on.
class Budget {
 public:
  explicit Budget(size_t steps);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();
};

/// Throws once the thread's budget is used up. Call it before the work that it pays for.
void spend(size_t steps);

inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / bytes_per_step); }

/// Counts one level of recursion for as long as it exists.
class Level {
 public:
  Level(int& depth, int deepest) : depth_(depth) {
    if (depth_ >= deepest) fail("the template nests more than ", deepest, " levels deep");
    ++depth_;
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  int& depth_;
};

}  // namespace graft::jinja
