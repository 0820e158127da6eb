#include "framework/cpu/vector/transposed_copy.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// With fewer elements along either iterator, most of a square's lanes would be idle.
constexpr int64_t shortest_side = 8;
// A pass writes a vector to each of this many rows, whose cache lines should still be there for the next.
constexpr int64_t rows_in_pass = 64;

struct Transposition {
  ir::Extents space;
  Stream source;
  Stream target;
  size_t rows = 0;     // The iterator along which the source's elements are neighbours.
  size_t columns = 0;  // The same for the target.
};

class TransposedCopy : public runtime::Stage {
 public:
  explicit TransposedCopy(Transposition form) : form_(std::move(form)) { implementation = "transpose"; }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    const auto start_of = [&](const Stream& stream) {
      return context[stream.access.node].at<float>(stream.offset + stream.strides[0] * slice.begin);
    };
    copy_from(0, start_of(form_.source), start_of(form_.target), slice);
  }

 private:
  int64_t count_of(size_t iterator, runtime::Slice slice) const {
    return iterator == 0 ? slice.count : form_.space[iterator];
  }

  // Runs this iterator and all later ones.
  void copy_from(size_t iterator, const float* from, float* to, runtime::Slice slice) const {
    if (iterator == form_.space.size()) return copy_matrix(from, to, slice);
    const bool is_in_matrix = iterator == form_.rows || iterator == form_.columns;
    const int64_t count = is_in_matrix ? 1 : count_of(iterator, slice);
    for (int64_t i = 0; i < count; ++i) {
      copy_from(iterator + 1, from + i * form_.source.strides[iterator],
                to + i * form_.target.strides[iterator], slice);
    }
  }

  void copy_matrix(const float* from, float* to, runtime::Slice slice) const {
    const int64_t rows = count_of(form_.rows, slice);
    const int64_t from_stride = form_.source.strides[form_.columns];
    const int64_t to_stride = form_.target.strides[form_.rows];
    for (int64_t row = 0; row < rows; row += rows_in_pass) {
      gemm_kernels().copy({.from = {.data = from + row, .row_stride = 1, .column_stride = from_stride},
                           .rows = std::min(rows_in_pass, rows - row),
                           .columns = count_of(form_.columns, slice),
                           .to = to + row * to_stride,
                           .to_stride = to_stride});
    }
  }

  Transposition form_;
};

bool only_copies(const TileProgram& program) {
  if (program.instructions.size() != 2 || !program.padding.empty()) return false;
  const Instruction& load = program.instructions[0];
  const Instruction& store = program.instructions[1];
  const auto is_plain = [](const Stream& stream) {
    return size_of(stream.type) == size_of(ElementType::f32) && !stream.has_lookups;
  };
  return load.kind == Instruction::Kind::load && store.kind == Instruction::Kind::store &&
         store.accumulator == ir::Accumulator::set && std::ranges::all_of(program.streams, is_plain);
}

std::optional<size_t> iterator_of_neighbours(const Stream& stream, const ir::Extents& space) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (stream.strides[i] == 1 && space[i] >= shortest_side) return i;
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<runtime::Stage> make_transposed_copy(const TileProgram& program) {
  if (!only_copies(program)) return nullptr;
  const Stream& source = program.streams[program.instructions[0].stream];
  const Stream& target = program.streams[program.instructions[1].stream];
  const std::optional<size_t> rows = iterator_of_neighbours(source, program.space);
  const std::optional<size_t> columns = iterator_of_neighbours(target, program.space);
  if (!rows || !columns || source.strides[*columns] <= 1) return nullptr;
  return std::make_unique<TransposedCopy>(Transposition{
      .space = program.space, .source = source, .target = target, .rows = *rows, .columns = *columns});
}

}  // namespace graft::cpu
