#pragma once

namespace graft::runtime {

/// The number asked for or, for 0, OpenMP's default within the CPU quota. Throws if it is negative or absurd.
int thread_count(int wanted);

/// How many of these threads a oneDNN call is sure to get, here and now. A primitive that gets fewer than it
/// was made for leaves their shares undone.
int guaranteed_threads(int wanted);

/// Sets how many threads oneDNN uses when this thread calls it, and restores the host's settings at the end.
class LibraryThreads {
 public:
  explicit LibraryThreads(int count);
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;
  ~LibraryThreads();

 private:
  int before_;
  bool was_dynamic_;
};

}  // namespace graft::runtime
