// A GGUF file is a header, the metadata, a list of the tensors, and then their rows. Each tensor's rows start
// at a multiple of 32 bytes. All numbers are little-endian.

#include "framework/io/gguf.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <ostream>

#include "framework/base/element_type.h"
#include "framework/base/rounding.h"
#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

constexpr uint32_t gguf_version = 3;
constexpr int64_t gguf_alignment = 32;

int64_t row_bytes_of(const GgufTensor& tensor) {
  const GgufTypeInfo& type = gguf_info(tensor.type);
  return tensor.dims.back() / type.numbers_in_block * type.bytes_in_block;
}

int64_t row_count_of(const GgufTensor& tensor) {
  int64_t rows = 1;
  for (size_t axis = 0; axis + 1 < tensor.dims.size(); ++axis) rows *= tensor.dims[axis];
  return rows;
}

/// All that comes before the first row.
class GgufHeader {
 public:
  GgufHeader(const GgufMetadata& metadata, std::span<const GgufTensor> tensors) {
    add(gguf_version);
    add(uint64_t{tensors.size()});
    add(uint64_t{metadata.size()});
    for (const auto& [key, value] : metadata) {
      add(key);
      std::visit([this](const auto& held) { add_with_its_type(held); }, value);
    }
    int64_t offset = 0;
    for (const GgufTensor& tensor : tensors) {
      add_tensor(tensor, offset);
      offset += round_up(row_count_of(tensor) * row_bytes_of(tensor), gguf_alignment);
    }
  }

  const std::string& bytes() const { return bytes_; }

 private:
  // ggml's `gguf_type`.
  static uint32_t code_of(uint32_t /*value*/) { return 4; }
  static uint32_t code_of(int32_t /*value*/) { return 5; }
  static uint32_t code_of(float /*value*/) { return 6; }
  static uint32_t code_of(bool /*value*/) { return 7; }
  static uint32_t code_of(const std::string& /*value*/) { return 8; }
  static constexpr uint32_t list_code = 9;

  template <class Number>
  void add(const Number& number) {
    bytes_ += bytes_of(number);
  }

  void add(const std::string& string) {
    add(uint64_t{string.size()});
    bytes_ += string;
  }

  template <class Value>
  void add_with_its_type(const Value& value) {
    add(code_of(value));
    add(value);
  }

  template <class Item>
  void add_with_its_type(const std::vector<Item>& list) {
    add(list_code);
    add(code_of(Item{}));
    add(uint64_t{list.size()});
    for (const Item& item : list) add(item);
  }

  void add_tensor(const GgufTensor& tensor, int64_t offset) {
    add(tensor.name);
    add(static_cast<uint32_t>(tensor.dims.size()));
    // ggml lists the innermost axis first.
    for (auto size = tensor.dims.rbegin(); size != tensor.dims.rend(); ++size) add(*size);
    add(gguf_info(tensor.type).tensor_code);
    add(offset);
  }

  std::string bytes_ = "GGUF";
};

// Each encoder fills a row's bytes from finite numbers, and says whether its type could hold them.

template <class Half>
bool encode_as_halves(std::span<const float> numbers, char* out) {
  for (const float number : numbers) {
    const Half half = Half::nearest(number);
    if (std::isinf(static_cast<float>(half))) return false;
    std::memcpy(out, &half, sizeof(half));
    out += sizeof(half);
  }
  return true;
}

float largest_magnitude_in(std::span<const float> numbers) {
  float largest = 0;
  for (const float number : numbers) largest = std::max(largest, std::abs(number));
  return largest;
}

// A block's largest magnitude becomes 127. The arithmetic is that of llama.cpp's quantizer, to the last bit.
bool encode_as_q8_0(std::span<const float> numbers, char* out) {
  constexpr size_t block_size = gguf_info(GgufType::q8_0).numbers_in_block;
  for (size_t first = 0; first < numbers.size(); first += block_size) {
    const std::span<const float> block = numbers.subspan(first, block_size);
    const float scale = largest_magnitude_in(block) / std::numeric_limits<int8_t>::max();
    if (!encode_as_halves<Float16>({&scale, 1}, out)) return false;
    out += sizeof(Float16);
    const float inverse = std::isnormal(scale) ? 1 / scale : 0;
    for (const float number : block) *out++ = static_cast<char>(std::lround(number * inverse));
  }
  return true;
}

bool encode_as(GgufType type, std::span<const float> numbers, char* out) {
  switch (type) {
    case GgufType::f16:
      return encode_as_halves<Float16>(numbers, out);
    case GgufType::bf16:
      return encode_as_halves<BFloat16>(numbers, out);
    case GgufType::q8_0:
      return encode_as_q8_0(numbers, out);
    case GgufType::f32:
      break;
  }
  std::memcpy(out, numbers.data(), numbers.size_bytes());
  return true;
}

void write_gguf_rows(std::ostream& out, const GgufTensor& tensor, const std::string& path) {
  std::vector<float> numbers(tensor.dims.back());
  std::string bytes(row_bytes_of(tensor), '\0');
  const int64_t rows = row_count_of(tensor);
  for (int64_t row = 0; row < rows && out; ++row) {
    tensor.read_row(row, numbers);
    for (const float number : numbers) {
      if (!std::isfinite(number))
        throw file_error(path, in_quotes(tensor.name), " holds ", number, ", so the model cannot work");
    }
    if (!encode_as(tensor.type, numbers, bytes.data()))
      throw file_error(path, in_quotes(tensor.name), " holds a number of magnitude ",
                       largest_magnitude_in(numbers), ", which is too large for ",
                       gguf_info(tensor.type).name, "; choose a type of wider range, such as f32");
    out << bytes;
  }
}

void pad_gguf_after(std::ostream& out, int64_t bytes) {
  out << std::string(round_up(bytes, gguf_alignment) - bytes, '\0');
}

}  // namespace

void write_gguf(const std::string& path, const GgufMetadata& metadata, std::span<const GgufTensor> tensors) {
  for (const GgufTensor& tensor : tensors) {
    const GgufTypeInfo& type = gguf_info(tensor.type);
    if (tensor.dims.empty() || tensor.dims.back() % type.numbers_in_block != 0)
      throw file_error(path, in_quotes(tensor.name), " has no rows of whole ", type.name, " blocks");
  }
  const GgufHeader header(metadata, tensors);
  write_atomically(path, [&](std::ostream& out) {
    out << header.bytes();
    pad_gguf_after(out, std::ssize(header.bytes()));
    for (const GgufTensor& tensor : tensors) {
      write_gguf_rows(out, tensor, path);
      pad_gguf_after(out, row_count_of(tensor) * row_bytes_of(tensor));
    }
  });
}

}  // namespace graft
