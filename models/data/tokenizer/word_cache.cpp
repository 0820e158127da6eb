#include "models/data/tokenizer/word_cache.h"

#include <algorithm>
#include <bit>

namespace graft::tokenization {
namespace {

constexpr size_t most_cached_words = size_t{1} << 15;  // 2 MiB, which about fits a core's own cache.

}  // namespace

CachePool::CachePool(int32_t vocabulary_size)
    : cache_size_(std::min(std::bit_ceil(static_cast<size_t>(vocabulary_size)), most_cached_words)) {}

CachePool::~CachePool() {
  for (const std::atomic<WordCache*>& slot : idle_) delete slot.load();
}

std::unique_ptr<WordCache> CachePool::take() {
  for (std::atomic<WordCache*>& slot : idle_) {
    if (slot.load() == nullptr) continue;
    if (WordCache* const cache = slot.exchange(nullptr)) return std::unique_ptr<WordCache>(cache);
  }
  return std::make_unique<WordCache>(cache_size_);
}

void CachePool::give_back(std::unique_ptr<WordCache> cache) {
  WordCache* homeless = cache.release();
  for (std::atomic<WordCache*>& slot : idle_) {
    WordCache* empty = nullptr;
    if (slot.compare_exchange_strong(empty, homeless)) return;
  }
  delete homeless;
}

}  // namespace graft::tokenization
