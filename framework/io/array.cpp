#include "framework/io/array.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "framework/io/bytes.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

struct Half {
  uint16_t bits;
};

struct Brain {
  uint16_t bits;
};

template <class Number>
Number widen(Number number) {
  return number;
}

float widen(Brain number) { return std::bit_cast<float>(uint32_t{number.bits} << 16U); }

float widen(Half number) {
  const uint32_t magnitude = number.bits & 0x7FFFU;
  const float value = magnitude < 0x0400U   ? static_cast<float>(magnitude) * 0x1p-24F  // Subnormal.
                      : magnitude < 0x7C00U ? std::bit_cast<float>(magnitude << 13U) * 0x1p112F
                                            : std::bit_cast<float>(magnitude << 13U | 0x7F800000U);
  return magnitude == number.bits ? value : -value;
}

/// Calls `use` with a value of the C++ type that stands for `type`.
template <class Use>
auto with_stored_type(NumberType type, const Use& use) {
  switch (type) {  // clang-format off
    case NumberType::u8: return use(uint8_t{});
    case NumberType::i8: return use(int8_t{});
    case NumberType::u16: return use(uint16_t{});
    case NumberType::i16: return use(int16_t{});
    case NumberType::u32: return use(uint32_t{});
    case NumberType::i32: return use(int32_t{});
    case NumberType::u64: return use(uint64_t{});
    case NumberType::i64: return use(int64_t{});
    case NumberType::f16: return use(Half{});
    case NumberType::bf16: return use(Brain{});
    case NumberType::f32: return use(float{});
    case NumberType::f64: return use(double{});
  }  // clang-format on
  throw InternalError("unknown number type");
}

template <class Number>
bool fits_int32(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    return std::in_range<int32_t>(number);
  } else {
    return number >= -0x1p31 && number < 0x1p31 && number == std::trunc(number);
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

int64_t size_of(NumberType type) {
  return with_stored_type(type, [](auto stored) { return int64_t{sizeof(stored)}; });
}

Array::Array(std::vector<float> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {NumberType::f32, std::move(dims)}) {}

Array::Array(std::vector<int32_t> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {NumberType::i32, std::move(dims)}) {}

Array::Array(std::vector<uint8_t> values, std::vector<int64_t> dims)
    : Array(Blob("array", std::move(values)), {NumberType::u8, std::move(dims)}) {}

Array::Array(const Blob& blob, ArrayLayout layout) : Array(blob, blob.bytes(), std::move(layout)) {}

Array::Array(Blob blob, std::string_view bytes, ArrayLayout layout)
    : blob_(std::move(blob)), bytes_(bytes), layout_(std::move(layout)) {
  const int64_t needed = checked_count(dims(), name()) * size_of(type());
  if (needed != std::ssize(bytes_)) {
    throw file_error(name(), needed > std::ssize(bytes_) ? "truncated" : "too long", ": the shape ",
                     dims_text(dims()), " needs ", needed, " bytes of data, and there are ", bytes_.size());
  }
}

template <class Number>
void Array::convert(int64_t first, std::span<Number> out) const {
  const int64_t length = std::ssize(out);
  if (first < 0 || first > count() - length) {
    throw file_error(name(), "cannot read ", length, " elements from element ", first, " of ", count());
  }
  const auto put = [&](int64_t index, auto stored) {
    const auto value = widen(stored);
    if (std::is_integral_v<Number> && !fits_int32(value)) {
      throw file_error(name(), "element ", first + index, " is ", value, ", not a whole number of 32 bits");
    }
    out[index] = static_cast<Number>(value);
  };
  with_stored_type(type(), [&]<class Stored>(Stored) {
    const char* data = bytes_.data();
    if (std::is_floating_point_v<Number> && !layout_.big_endian && !layout_.column_major) {
      return convert_run<Stored>(data + first * sizeof(Stored), out);
    }
    for (int64_t i = 0; i < length; ++i) {
      const int64_t position = layout_.column_major ? column_major_position(first + i, dims()) : first + i;
      const char* place = data + position * sizeof(Stored);
      put(i, layout_.big_endian ? load_number<Stored, std::endian::big>(place) : load_number<Stored>(place));
    }
  });
}

void Array::prefetch(int64_t first, int64_t length) const {
  if (layout_.column_major) return;
  constexpr int64_t cache_line = 64;
  constexpr int64_t most = 4096;  // From there on, the processor has noticed the run by itself.
  const int64_t size = size_of(type());
  const int64_t end = std::min(std::ssize(bytes_), first * size + std::min(length * size, most));
  for (int64_t at = std::max<int64_t>(first * size, 0); at < end; at += cache_line)
    __builtin_prefetch(&bytes_[at]);
}

void Array::read(int64_t first, std::span<float> out) const { convert(first, out); }

void Array::read(int64_t first, std::span<double> out) const { convert(first, out); }

void Array::read(int64_t first, std::span<int32_t> out) const { convert(first, out); }

}  // namespace graft
