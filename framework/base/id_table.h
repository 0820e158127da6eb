#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "framework/base/error.h"

namespace graft {

/// Records by id. Ids count up from 0 and are never given out again, so they tell the order of creation
/// whatever has been erased. A record stays where it is, and an erased one gives its memory back.
template <class Record>
class IdTable {
 public:
  /// How many ids have been given out, which is the next one. To visit the records, use `ids`.
  size_t size() const { return size_; }
  /// How many records there are now.
  size_t count() const { return count_; }

  void push_back(Record record) {
    pages_.resize(size_ / page_size + 1);
    std::unique_ptr<Page>& page = pages_.back();
    if (page == nullptr) page = std::make_unique<Page>();
    page->records[size_ % page_size] = std::make_unique<Record>(std::move(record));
    ++page->count;
    ++count_;
    ++size_;
  }

  Record& operator[](size_t id) { return existing(id); }
  const Record& operator[](size_t id) const { return existing(id); }
  bool contains(size_t id) const { return find(id) != nullptr; }

  /// In order of creation.
  std::vector<size_t> ids() const {
    std::vector<size_t> all;
    all.reserve(count_);
    for (size_t page = 0; page < pages_.size(); ++page) {
      if (pages_[page] == nullptr) continue;
      for (size_t id = page * page_size; id < (page + 1) * page_size; ++id) {
        if (contains(id)) all.push_back(id);
      }
    }
    return all;
  }

  /// Erases the records whose ids are not in the set.
  template <class Set>
  void keep_only(const Set& kept) {
    for (const size_t id : ids()) {
      if (kept.contains(id)) continue;
      std::unique_ptr<Page>& page = pages_[id / page_size];
      page->records[id % page_size].reset();
      --count_;
      if (--page->count == 0) page.reset();
    }
  }

 private:
  static constexpr size_t page_size = 128;
  struct Page {
    std::array<std::unique_ptr<Record>, page_size> records;
    size_t count = 0;
  };

  Record* find(size_t id) const {
    const Page* page = id < size_ ? pages_[id / page_size].get() : nullptr;
    return page == nullptr ? nullptr : page->records[id % page_size].get();
  }
  Record& existing(size_t id) const {
    Record* record = find(id);
    if (record == nullptr) throw InternalError("a record is used after it was freed");
    return *record;
  }

  std::vector<std::unique_ptr<Page>> pages_;
  size_t size_ = 0;
  size_t count_ = 0;
};

}  // namespace graft
