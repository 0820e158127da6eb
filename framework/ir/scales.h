#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>

namespace graft::ir {

/// An index's factors, one for each iterator. It is used like a std::vector<int64_t>, but a few numbers need
/// no allocation. Indices are the most numerous part of the IR, and passes copy them all the time.
class Scales {
 public:
  using value_type = int64_t;

  Scales() = default;
  Scales(std::initializer_list<int64_t> numbers) { assign(numbers.begin(), numbers.size()); }
  Scales(const Scales& other) : size_(other.size_), few_(other.few_) {
    if (other.many_ != nullptr) assign(other.begin(), other.size_);
  }
  Scales(Scales&& other) noexcept { *this = std::move(other); }
  Scales& operator=(const Scales& other) { return *this = Scales(other); }
  Scales& operator=(Scales&& other) noexcept {
    few_ = other.few_;
    many_ = std::move(other.many_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Scales() = default;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t* begin() { return many_ == nullptr ? few_.data() : many_.get(); }
  const int64_t* begin() const { return many_ == nullptr ? few_.data() : many_.get(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* end() const { return begin() + size_; }
  int64_t& operator[](size_t i) { return begin()[i]; }
  int64_t operator[](size_t i) const { return begin()[i]; }

  void clear() { size_ = 0; }
  /// New numbers are 0.
  void resize(size_t size) {
    if (size > size_ && size > few_.size()) move_to_heap(size);
    for (size_t i = size_; i < size; ++i) (*this)[i] = 0;
    size_ = size;
  }
  void push_back(int64_t number) { insert(end(), number); }
  void insert(const int64_t* before, int64_t number) { insert(before, 1, number); }
  void insert(const int64_t* before, size_t count, int64_t number);
  void erase(const int64_t* which);

 private:
  void assign(const int64_t* numbers, size_t count);
  void move_to_heap(size_t room);

  size_t size_ = 0;
  /// Enough for all but convolutions.
  std::array<int64_t, 6> few_{};
  /// If it is set, the numbers are here.
  std::unique_ptr<int64_t[]> many_;
};

}  // namespace graft::ir
