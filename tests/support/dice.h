#pragma once

#include <vector>

#include "framework/base/random.h"

namespace graft::test {

/// Seeded choices that are the same with every compiler and standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : key_(seed) {}

  int64_t below(int64_t count) {
    return static_cast<int64_t>(random_bits(key_, rolls_++) % static_cast<uint64_t>(count));
  }
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool one_in(int64_t count) { return below(count) == 0; }
  float number() { return 2 * random_uniform(key_, rolls_++) - 1; }

  std::vector<float> numbers(int64_t count) {
    std::vector<float> all(static_cast<size_t>(count));
    for (float& each : all) each = number();
    return all;
  }
  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[static_cast<size_t>(below(std::ssize(items)))];
  }
  template <class Items>
  void shuffle(Items& items) {
    for (int64_t i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
  }

 private:
  uint64_t key_;
  uint64_t rolls_ = 0;
};

}  // namespace graft::test
