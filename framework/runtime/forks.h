#pragma once

/// Keeps the library usable in the child of a `fork()`, which has only the thread that forked. That thread
/// first dismisses its OpenMP workers, which the child would wait for forever. Both processes then start new
/// ones when they need them.
namespace graft::runtime {

/// While this lives, a `fork()` on another thread waits. For work that takes locks, Graft's or oneDNN's,
/// which nobody would release in the child.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Tells whether this is a copy in a forked child.
class ProcessMark {
 public:
  ProcessMark();
  bool is_inherited() const;

 private:
  int forks_;
};

}  // namespace graft::runtime
