#pragma once

namespace graft::runtime {

/// The number asked for or, for 0, OpenMP's default. Throws if it is negative or absurd.
int thread_count(int wanted);

/// Sets how many threads oneDNN uses when this thread calls it, and restores the host's setting at the end.
class LibraryThreads {
 public:
  explicit LibraryThreads(int count);
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;
  ~LibraryThreads();

 private:
  int before_;
};

}  // namespace graft::runtime
