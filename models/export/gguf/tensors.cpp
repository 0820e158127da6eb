#include "models/export/gguf/tensors.h"

#include <algorithm>
#include <string>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/save.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft::gguf {
namespace {

// Which of the model's outputs of a layer the file has in this place.
int64_t source_of(int64_t output, const GgufLayer& layer) {
  const int64_t width = layer.interleaved_width;
  if (width == 0) return output;
  const int64_t in_head = output % width;
  const int64_t head_start = output - in_head;
  const int64_t half_start = in_head % 2 == 0 ? 0 : width / 2;
  return head_start + half_start + in_head / 2;
}

GgufTensor vector_tensor(const Tensor& parameter, const GgufLayer& layer) {
  const auto read_row = [parameter, layer](int64_t /*row*/, std::span<float> numbers) {
    const std::vector<float> values = parameter.read();
    for (int64_t at = 0; at < std::ssize(numbers); ++at) numbers[at] = values[source_of(at, layer)];
  };
  return {.type = GgufType::f32, .dims = parameter.dims(), .read_row = read_row};
}

GgufType type_for(int64_t row_length, const GgufLayer& layer, GgufType asked) {
  if (layer.stays_f32) return GgufType::f32;
  const bool has_whole_blocks = row_length % gguf_info(asked).numbers_in_block == 0;
  return has_whole_blocks ? asked : GgufType::f16;
}

GgufTensor matrix_tensor(const Tensor& weight, const GgufLayer& layer, GgufType type) {
  std::vector<int64_t> dims = weight.dims();
  if (layer.is_transposed) std::swap(dims[0], dims[1]);
  const int64_t row_stride = layer.is_transposed ? 1 : dims[1];
  const int64_t column_stride = layer.is_transposed ? dims[0] : 1;
  if (layer.first_rows > 0) dims[0] = std::min(dims[0], layer.first_rows);

  const auto read_row = [=](int64_t row, std::span<float> numbers) {
    const int64_t start = source_of(row, layer) * row_stride;
    const detail::StoredValues held = detail::stored_values(weight);
    with_stored_type(held.type, [&]<class Number>(Number) {
      const auto* const values = reinterpret_cast<const Number*>(held.bytes.data()) + start;
      for (int64_t at = 0; at < std::ssize(numbers); ++at)
        numbers[at] = static_cast<float>(values[at * column_stride]);
    });
  };
  return {.type = type_for(dims[1], layer, type), .dims = dims, .read_row = read_row};
}

GgufTensor parameter_tensor(const Tensor& parameter, const GgufLayout& layout, GgufType type) {
  const std::string name = parameter.name();
  const size_t dot = name.rfind('.');
  const auto place = layout.layers.find(name.substr(0, dot));
  const size_t rank = parameter.rank();
  if (dot == std::string::npos || place == layout.layers.end() || rank < 1 || rank > 2)
    throw Error(text("llama.cpp's ", layout.architecture, " has no place for ", in_quotes(name)));

  const GgufLayer& layer = place->second;
  GgufTensor tensor = rank == 1 ? vector_tensor(parameter, layer) : matrix_tensor(parameter, layer, type);
  tensor.name = layer.name + name.substr(dot);
  return tensor;
}

GgufTensor constant_tensor(const std::string& name, const std::vector<float>& values) {
  const auto read_row = [values](int64_t /*row*/, std::span<float> numbers) {
    std::ranges::copy(values, numbers.begin());
  };
  return {.name = name, .type = GgufType::f32, .dims = {std::ssize(values)}, .read_row = read_row};
}

}  // namespace

std::vector<GgufTensor> tensors_of(const Model& model, const GgufLayout& layout, GgufType type) {
  std::vector<GgufTensor> tensors;
  for (const auto& [name, values] : layout.constants) tensors.push_back(constant_tensor(name, values));
  for (const Tensor& parameter : model_tensors(model.graph())) {
    if (!is_adapter(parameter)) tensors.push_back(parameter_tensor(parameter, layout, type));
  }
  return tensors;
}

}  // namespace graft::gguf
