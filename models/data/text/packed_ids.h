#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "framework/io/array.h"

namespace graft {

/// Collects token ids in 2 bytes each, or in 4 if the vocabulary needs them.
class PackedIds {
 public:
  /// `text_bytes` is the size of the text that is to come.
  PackedIds(int64_t vocabulary, size_t text_bytes);

  /// Throws at an id beyond the vocabulary.
  void append(std::span<const int32_t> ids);

  int64_t count() const { return std::ssize(narrow_) + std::ssize(wide_); }

  /// Hands them over, without a copy. Errors call the array `name`.
  Array take(const std::string& name);

 private:
  bool is_narrow() const { return vocabulary_ <= int64_t{1} << 16; }

  int64_t vocabulary_;
  std::vector<uint16_t> narrow_;
  std::vector<int32_t> wide_;
};

}  // namespace graft
