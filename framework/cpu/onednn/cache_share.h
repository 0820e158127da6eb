#pragma once

namespace graft::cpu {

/// Stands for a primitive in oneDNN's cache, and keeps those that no plan needs from filling it.
///
/// The cache holds the code of the last 1,024 primitives of the whole process, up to half a megabyte each,
/// and a primitive cannot be kept out of it. So whenever a number of Graft's have been dropped, the cache is
/// cut down to the most that were ever in use at once. Its capacity, which is the host's to set, stays as it
/// was.
class CacheShare {
 public:
  CacheShare();
  CacheShare(const CacheShare&) = delete;
  CacheShare& operator=(const CacheShare&) = delete;
  ~CacheShare();
};

}  // namespace graft::cpu
