#include "framework/tensor/run/padded_memory.h"

#include <algorithm>
#include <cstddef>

namespace graft::detail {

PaddedMemory::PaddedMemory(const Lowered& lowered, runtime::Executable& executable)
    : lowered_(lowered), executable_(executable) {
  for (const auto& [size, node] : lowered.told_sizes) executable.address(node) = &told_[node];
  const ir::Nodes& nodes = lowered.program.nodes;
  for (const ir::NodeId node : nodes.ids()) {
    if (nodes[node].storage != ir::Storage::input || !is_padded(node)) continue;
    inputs_[node].copy = runtime::Buffer(nodes[node].bytes(), "a padded input");
    executable.address(node) = inputs_[node].copy.data();
  }
}

void PaddedMemory::set_sizes(const SizeValues& sizes) {
  for (const auto& [size, node] : lowered_.told_sizes)
    told_[node] = static_cast<int32_t>(size.evaluate(sizes));
}

std::optional<compile::PaddedAxis> PaddedMemory::axis_of(ir::NodeId node) const {
  return compile::padded_axis(lowered_.program.nodes[node], lowered_.real_counts);
}

int64_t PaddedMemory::real_count(const compile::PaddedAxis& axis) const {
  return told_.at(lowered_.real_counts.at(axis.rows));
}

int64_t PaddedMemory::real_elements(ir::NodeId node) const {
  const compile::PaddedAxis axis = axis_of(node).value();
  return axis.blocks * real_count(axis) * axis.row_elements;
}

void PaddedMemory::copy_in(ir::NodeId input, const void* memory) {
  const compile::PaddedAxis axis = axis_of(input).value();
  const int64_t row_bytes = axis.row_elements * size_of(lowered_.program.nodes[input].type);
  const int64_t real_bytes = real_count(axis) * row_bytes;
  const int64_t padding_bytes = axis.rows * row_bytes - real_bytes;

  Input& own = inputs_.at(input);
  own.original = memory;
  std::byte* to = own.copy.data();
  for (int64_t block = 0; block < axis.blocks; ++block) {
    to = std::copy_n(static_cast<const std::byte*>(memory) + block * real_bytes, real_bytes, to);
    to = std::fill_n(to, padding_bytes, std::byte{0});
  }
}

void PaddedMemory::copy_out(ir::NodeId output, void* memory) const {
  const int64_t bytes = real_elements(output) * size_of(lowered_.program.nodes[output].type);
  std::copy_n(static_cast<const std::byte*>(real_rows(output)), bytes, static_cast<std::byte*>(memory));
}

const void* PaddedMemory::real_rows(ir::NodeId node) const {
  const auto input = inputs_.find(node);
  return input != inputs_.end() ? input->second.original : executable_.address(node);
}

}  // namespace graft::detail
