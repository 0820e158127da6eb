#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "framework/base/element_type.h"
#include "framework/io/blob.h"

namespace graft {

struct ArrayLayout {
  ElementType type = ElementType::f32;
  std::vector<int64_t> dims;
  bool big_endian = false;
  bool column_major = false;
};

/// Numbers that stay as they are stored, in memory or in a mapped file, and are converted when read.
/// Copies share the numbers.
class Array {
 public:
  /// Throws unless `values` has as many elements as `dims` asks for.
  Array(std::vector<float> values, std::vector<int64_t> dims);
  Array(std::vector<int32_t> values, std::vector<int64_t> dims);
  Array(std::vector<uint8_t> values, std::vector<int64_t> dims);

  /// Throws unless `bytes`, a part of the blob, is just as long as the layout asks for.
  Array(Blob blob, std::string_view bytes, ArrayLayout layout);

  const std::string& name() const { return blob_.name(); }
  ElementType type() const { return layout_.type; }
  bool holds_integers() const { return graft::holds_integers(type()); }
  const std::vector<int64_t>& dims() const { return layout_.dims; }
  int64_t count() const { return std::ssize(bytes_) / size_of(type()); }
  std::string_view bytes() const { return bytes_; }

  /// Fills `out` with the elements from `first` on, counted in row-major order however they are stored.
  void read(int64_t first, std::span<float> out) const;
  void read(int64_t first, std::span<double> out) const;

  /// The same. Throws at a value that is not a whole number of that many bits.
  void read(int64_t first, std::span<int32_t> out) const;
  void read(int64_t first, std::span<int64_t> out) const;

  /// The same into memory of a type that is known at run time: f32, i32, i64, or the array's own.
  void read_as(ElementType wanted, int64_t first, std::span<std::byte> out) const;

  /// A hint that these elements are about to be read.
  void prefetch(int64_t first, int64_t length) const;
  /// A hint that they will not be read again soon: see `Blob::release`.
  void release(int64_t first, int64_t length) const;

 private:
  Array(const Blob& blob, ArrayLayout layout);

  void require_elements(int64_t first, int64_t length) const;
  bool lies_as_in_memory() const { return !layout_.big_endian && !layout_.column_major; }
  /// Where an element of `size` bytes is stored, from its number in row-major order.
  const char* place_of(int64_t element, int64_t size) const;
  template <class Number>
  void convert(int64_t first, std::span<Number> out) const;

  Blob blob_;
  std::string_view bytes_;
  ArrayLayout layout_;
};

/// Reads the whole array a piece at a time, and calls `visit(first, numbers)` on each piece.
template <class Number, class Visit>
void read_in_pieces(const Array& array, const Visit& visit) {
  constexpr int64_t piece = 1 << 12;
  std::vector<Number> numbers;
  for (int64_t first = 0; first < array.count(); first += piece) {
    numbers.resize(std::min(piece, array.count() - first));
    array.read(first, numbers);
    visit(first, std::span<const Number>(numbers));
  }
}

}  // namespace graft
