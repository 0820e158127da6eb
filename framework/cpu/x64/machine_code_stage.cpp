// A tile program as machine code, in three steps: to_micro_ops chooses the instructions, LoopPlan places them
// in loops and registers, and assemble_loops writes them. Sizes and strides are constants of the code, and
// only the addresses are passed in.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/target.h"
#include "framework/cpu/vector/overflow_check.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/x64/assemble_loops.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// The assembler writes AVX2 and AVX-512.
constexpr int least_lanes = 8;
// Beyond this, an f32 sum would lose mass. The tile interpreter sums in blocks.
constexpr int64_t most_sum_terms = 4096;
// Offsets within a row are 32-bit numbers in the code.
constexpr int64_t too_many_columns = int64_t{1} << 28;

class MachineCodeStage : public runtime::Stage {
 public:
  explicit MachineCodeStage(const TileProgram& program) : streams_(program.streams) {
    scratch_bytes = round_up(static_cast<int64_t>(streams_.size() * sizeof(intptr_t)), runtime::alignment);
    for (const Stream& stream : streams_) {
      const bool is_position = !stream.indices.empty();
      starts_.push_back({.node = is_position ? ir::NodeId::none : stream.access.node,
                         .has_lookups = stream.has_lookups,
                         .element_bytes = size_of(stream.type),
                         .offset = stream.offset,
                         .stride = stream.strides[0]});
    }
  }

  void add_variant(int64_t count, std::unique_ptr<Xbyak::CodeGenerator> code) {
    const auto function = code->getCode<x64::Loops>();
    variants_.push_back({.count = count, .function = function, .code = std::move(code)});
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    auto* const cursors = reinterpret_cast<intptr_t*>(context.scratch);
    for (size_t stream = 0; stream < starts_.size(); ++stream)
      cursors[stream] = first_cursor(stream, context, slice);
    // Only the last slice can have another size.
    const Variant& variant = variants_.front().count == slice.count ? variants_.front() : variants_.back();
    variant.function(cursors);
  }

 private:
  // What `run` needs of a stream, close together in memory.
  struct Start {
    ir::NodeId node;  // None for a position.
    bool has_lookups;
    int64_t element_bytes;
    int64_t offset;
    int64_t stride;  // Along the sliced iterator.
  };
  // For slices of one size.
  struct Variant {
    int64_t count;
    x64::Loops function;
    std::unique_ptr<Xbyak::CodeGenerator> code;
  };

  intptr_t first_cursor(size_t stream, const runtime::StageContext& context, runtime::Slice slice) const {
    const Start& start = starts_[stream];
    int64_t first = start.offset + start.stride * slice.begin;
    if (start.node == ir::NodeId::none) return first;
    // Machine code has only lookups that are the same at every point.
    if (start.has_lookups)
      first += runtime::looked_up_offset(streams_[stream].access, /*point=*/nullptr, context);
    return reinterpret_cast<intptr_t>(context[start.node].bytes_at(first, start.element_bytes));
  }

  std::vector<Stream> streams_;
  std::vector<Start> starts_;
  std::vector<Variant> variants_;
};

// The code follows each padded index with a cursor, as it does a position.
TileProgram with_streams_for_padding(TileProgram program) {
  for (const ir::Subscript& padded : program.padding) {
    Stream& position =
        program.streams.emplace_back(Stream{.indices = {padded.index}, .offset = padded.index.offset});
    for (size_t i = 0; i < program.space.size(); ++i) position.strides.push_back(padded.index.scale(i));
  }
  return program;
}

}  // namespace

std::unique_ptr<runtime::Stage> make_machine_code_stage(const TileProgram& tiles,
                                                        const runtime::Slicing& slicing) {
  const auto lanes = static_cast<int>(tile_ops().lanes);
  if (lanes < least_lanes || !slicing.may_generate_code) return nullptr;
  const std::optional<std::vector<x64::MicroOp>> ops = x64::to_micro_ops(tiles);
  if (!ops) return nullptr;

  const TileProgram program = with_streams_for_padding(tiles);
  const x64::LoopPlan::Vectors vectors{.lanes = lanes,
                                       .registers = x64::VectorAssembler::free_registers(lanes)};
  auto stage = std::make_unique<MachineCodeStage>(program);
  for (const int64_t count : slicing.counts) {
    const x64::LoopPlan plan(program, *ops, count, vectors);
    if (plan.longest_sum > most_sum_terms) return nullptr;
    if (plan.space[program.column_iterator] >= too_many_columns) return nullptr;
    stage->add_variant(count, x64::assemble_loops(program, plan, lanes));
  }
  return with_overflow_check(std::move(stage), program.overflow_checks);
}

}  // namespace graft::cpu
