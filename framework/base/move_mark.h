#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "framework/base/error.h"

namespace graft {

/// A member that tells whether its owner was moved from, for an owner that is of no use after that.
class MoveMark {
 public:
  MoveMark() = default;
  MoveMark(const MoveMark&) = default;
  MoveMark& operator=(const MoveMark&) = default;
  MoveMark(MoveMark&& other) noexcept : was_moved_(std::exchange(other.was_moved_, true)) {}
  MoveMark& operator=(MoveMark&& other) noexcept {
    was_moved_ = other.was_moved_;
    other.was_moved_ = true;
    return *this;
  }
  ~MoveMark() = default;

  /// Throws if it was. `owner` is as in "an optimizer".
  void check(std::string_view owner) const {
    if (was_moved_) throw Error(std::string(owner) + " is used after it was moved from");
  }

 private:
  bool was_moved_ = false;
};

}  // namespace graft
