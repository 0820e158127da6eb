#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

namespace graft::tokenization {

/// The ids of recent short words, which are most of any text. A word has one place, and takes it from
/// whichever was there. For one thread at a time.
class WordCache {
 public:
  /// The word's bytes, then zeros, and its length in the last byte.
  using Key = std::array<uint64_t, 3>;
  static constexpr size_t longest = sizeof(Key) - 1;

  /// One cache line.
  struct alignas(64) Entry {
    Key key{};
    uint32_t count = 0;
    std::array<int32_t, 9> ids{};
  };

  /// `size` is a power of two.
  explicit WordCache(size_t size) : entries_(size) {}

  static Key key_of(std::string_view word) {
    Key key{};
    std::memcpy(key.data(), word.data(), word.size());
    reinterpret_cast<char*>(key.data())[longest] = static_cast<char>(word.size());
    return key;
  }

  /// It is the word's only if it has the key.
  Entry& place_of(const Key& key) {
    constexpr uint64_t odd_bits = 0x9E3779B97F4A7C15;
    uint64_t hash = 0;
    for (const uint64_t part : key) hash = (hash ^ hash >> 32U ^ part) * odd_bits;
    return entries_[hash >> 40U & (entries_.size() - 1)];
  }

 private:
  std::vector<Entry> entries_;
};

/// Keeps caches warm from one call to the next. It takes no lock, so it is safe across a `fork()`.
class CachePool {
 public:
  explicit CachePool(int32_t vocabulary_size);
  CachePool(const CachePool&) = delete;
  CachePool& operator=(const CachePool&) = delete;
  ~CachePool();

  std::unique_ptr<WordCache> take();
  void give_back(std::unique_ptr<WordCache> cache);

 private:
  size_t cache_size_;
  std::array<std::atomic<WordCache*>, 256> idle_{};  ///< Owned. More threads than these make their own.
};

}  // namespace graft::tokenization
