#include "framework/io/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "framework/base/elements.h"
#include "framework/io/bytes.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

/// A number as C++ can compute with it: the 16-bit floats become floats.
template <class Stored>
auto widen(Stored number) {
  using Wide = std::conditional_t<std::is_arithmetic_v<Stored>, Stored, float>;
  return static_cast<Wide>(number);
}

template <class Integer, class Number>
bool fits_in(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    return std::in_range<Integer>(number);
  } else {
    constexpr auto lowest = static_cast<double>(std::numeric_limits<Integer>::min());
    return number >= lowest && number < -lowest && number == std::trunc(number);
  }
}

// The usual case, which every training batch goes through.
template <class Stored, class Number>
void convert_run(const char* stored, std::span<Number> out) {
  Number* const numbers = out.data();
  const size_t count = out.size();
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    Stored number;
    std::memcpy(&number, stored + i * sizeof(Stored), sizeof(Stored));
    numbers[i] = static_cast<Number>(widen(number));
  }
}

int64_t column_major_position(int64_t element, std::span<const int64_t> dims) {
  int64_t position = 0;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    position = position * *dim + element % *dim;
    element /= *dim;
  }
  return position;
}

}  // namespace

Array::Array(std::vector<float> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {.type = ElementType::f32, .dims = std::move(dims)}) {}

Array::Array(std::vector<int32_t> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {.type = ElementType::i32, .dims = std::move(dims)}) {}

Array::Array(std::vector<uint8_t> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {.type = ElementType::u8, .dims = std::move(dims)}) {}

Array::Array(const Blob& blob, ArrayLayout layout) : Array(blob, blob.bytes(), std::move(layout)) {}

Array::Array(Blob blob, std::string_view bytes, ArrayLayout layout)
    : blob_(std::move(blob)), bytes_(bytes), layout_(std::move(layout)) {
  const int64_t needed = checked_count(dims(), name()) * size_of(type());
  if (needed != std::ssize(bytes_)) {
    throw file_error(name(), needed > std::ssize(bytes_) ? "truncated" : "too long", ": the shape ",
                     dims_text(dims()), " needs ", needed, " bytes of data, and there are ", bytes_.size());
  }
}

void Array::require_elements(int64_t first, int64_t length) const {
  if (first < 0 || first > count() - length) {
    throw file_error(name(), "cannot read ", length, " elements from element ", first, " of ", count());
  }
}

const char* Array::place_of(int64_t element, int64_t size) const {
  const int64_t position = layout_.column_major ? column_major_position(element, dims()) : element;
  return bytes_.data() + position * size;
}

template <class Number>
void Array::convert(int64_t first, std::span<Number> out) const {
  const int64_t length = std::ssize(out);
  require_elements(first, length);
  const auto put = [&](int64_t index, auto stored) {
    const auto value = widen(stored);
    if constexpr (std::is_integral_v<Number>) {
      if (!fits_in<Number>(value)) {
        throw file_error(name(), "element ", first + index, " is ", value, ", not a whole number of ",
                         8 * sizeof(Number), " bits");
      }
    }
    out[index] = static_cast<Number>(value);
  };
  with_storage(type(), [&]<class Storage>(Storage) {
    using Stored = typename Storage::Stored;
    if (std::is_floating_point_v<Number> && lies_as_in_memory())
      return convert_run<Stored>(place_of(first, sizeof(Stored)), out);
    for (int64_t i = 0; i < length; ++i) {
      const char* place = place_of(first + i, sizeof(Stored));
      put(i, layout_.big_endian ? load_number<Stored, std::endian::big>(place) : load_number<Stored>(place));
    }
  });
}

void Array::prefetch(int64_t first, int64_t length) const {
  if (layout_.column_major) return;
  constexpr int64_t cache_line = 64;
  constexpr int64_t most = 4096;  // From there on, the processor has noticed the run by itself.
  const int64_t size = size_of(type());
  const int64_t begin = first * size;
  const int64_t wanted = std::min(length * size, most);
  const int64_t end = std::min(begin + wanted, std::ssize(bytes_));
  for (int64_t at = std::max<int64_t>(begin, 0); at < end; at += cache_line) __builtin_prefetch(&bytes_[at]);
}

void Array::release(int64_t first, int64_t length) const {
  blob_.release(bytes_.substr(first * size_of(type()), length * size_of(type())));
}

void Array::read(int64_t first, std::span<float> out) const { convert(first, out); }

void Array::read(int64_t first, std::span<double> out) const { convert(first, out); }

void Array::read(int64_t first, std::span<int32_t> out) const { convert(first, out); }

void Array::read(int64_t first, std::span<int64_t> out) const { convert(first, out); }

void Array::read_as(ElementType wanted, int64_t first, std::span<std::byte> out) const {
  const int64_t size = size_of(wanted);
  const size_t length = out.size() / size;
  if (wanted != type()) {
    if (wanted == ElementType::f32)
      return read(first, std::span(reinterpret_cast<float*>(out.data()), length));
    if (wanted == ElementType::i32)
      return read(first, std::span(reinterpret_cast<int32_t*>(out.data()), length));
    if (wanted == ElementType::i64)
      return read(first, std::span(reinterpret_cast<int64_t*>(out.data()), length));
    throw file_error(name(), "holds ", to_string(type()), ", which cannot be read as ", to_string(wanted));
  }
  require_elements(first, static_cast<int64_t>(length));
  char* to = reinterpret_cast<char*>(out.data());
  if (lies_as_in_memory()) {
    std::copy_n(place_of(first, size), length * size, to);
  } else {
    for (int64_t element = first; element < first + static_cast<int64_t>(length); ++element) {
      const char* const from = place_of(element, size);
      to = layout_.big_endian ? std::reverse_copy(from, from + size, to) : std::copy_n(from, size, to);
    }
  }
  if (wanted == ElementType::boolean) make_bools(out);
}

}  // namespace graft
