#include "framework/ir/scales.h"

#include <algorithm>

namespace graft::ir {

void Scales::insert(const int64_t* before, size_t count, int64_t number) {
  const ptrdiff_t position = before - begin();
  resize(size_ + count);
  std::shift_right(begin() + position, end(), static_cast<ptrdiff_t>(count));
  std::fill_n(begin() + position, count, number);
}

void Scales::erase(const int64_t* which) {
  std::shift_left(begin() + (which - begin()), end(), 1);
  --size_;
}

void Scales::assign(const int64_t* numbers, size_t count) {
  clear();
  resize(count);
  std::copy_n(numbers, count, begin());
}

void Scales::move_to_heap(size_t room) {
  auto larger = std::make_unique<int64_t[]>(room);
  std::ranges::copy(*this, larger.get());
  many_ = std::move(larger);
}

}  // namespace graft::ir
