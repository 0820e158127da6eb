#pragma once

#include <utility>

namespace graft::test {

/// The object, after another one has taken it by a move and was destroyed.
template <class Object>
Object& moved_from(Object& object) {
  [[maybe_unused]] const Object taken = std::move(object);
  return object;  // NOLINT(bugprone-use-after-move): that use is the subject.
}

}  // namespace graft::test
