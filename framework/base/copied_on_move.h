#pragma once

#include <utility>

namespace graft {

/// A member that a move copies, so that a handle still leads to the same thing after it was moved from.
template <class Member>
struct CopiedOnMove : Member {
  CopiedOnMove() = default;
  CopiedOnMove(Member member) : Member(std::move(member)) {}
  CopiedOnMove(const CopiedOnMove&) = default;
  CopiedOnMove& operator=(const CopiedOnMove&) = default;
  ~CopiedOnMove() = default;
};

}  // namespace graft
