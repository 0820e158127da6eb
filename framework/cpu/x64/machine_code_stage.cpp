// A tile program as machine code, in three steps: to_micro_ops chooses the instructions, LoopPlan places them
// in loops and registers, and assemble_loops writes them. Sizes and strides are constants of the code, and
// only the addresses are passed in.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/random.h"
#include "framework/base/rounding.h"
#include "framework/cpu/target.h"
#include "framework/cpu/vector/overflow_check.h"
#include "framework/cpu/vector/row_by_row.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_streams.h"
#include "framework/cpu/x64/assemble_loops.h"
#include "framework/cpu/x64/followed_lookups.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// The assembler writes AVX2 and AVX-512.
constexpr int least_lanes = 8;
// Beyond this, an f32 sum would lose mass. The tile interpreter sums in blocks.
constexpr int64_t most_sum_terms = 4096;
// A loop that moves single lanes gains little from machine code, so it goes by the accuracy of those blocks.
constexpr int64_t most_sum_terms_by_lanes = 128;
// Offsets within a row are 32-bit numbers in the code.
constexpr int64_t too_many_columns = int64_t{1} << 28;
// A shorter row is over sooner than its call is set up.
constexpr int64_t fewest_elements_in_gathered_row = 32;
// Times a state's step, this gives 1, modulo 2^64.
constexpr uint64_t inverse_random_step = 0xf1de83e19937733dULL;
static_assert(inverse_random_step * split_mix::step == 1);

bool gathers_rows(const TileProgram& program) {
  return std::ranges::any_of(program.streams, &Stream::gathers_along_first);
}

class MachineCodeStage : public runtime::Stage {
 public:
  explicit MachineCodeStage(const TileProgram& program)
      : streams_(program.streams), followed_(program.followed), iterators_(program.space.size()) {
    // The cursors, and then a point.
    const size_t numbers = streams_.size() + iterators_;
    scratch_bytes = round_up(static_cast<int64_t>(numbers * sizeof(int64_t)), runtime::alignment);
    for (const Stream& stream : streams_) {
      const bool is_position = !stream.indices.empty();
      starts_.push_back({.node = is_position ? ir::NodeId::none : stream.access.node,
                         .has_lookups = stream.has_lookups && !is_position,
                         .is_random = stream.is_random(),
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
    // Only the last slice can have another size.
    const Variant& variant = variants_.front().count == slice.count ? variants_.front() : variants_.back();
    auto* const cursors = reinterpret_cast<intptr_t*>(context.scratch);
    for (size_t stream = 0; stream < starts_.size(); ++stream)
      cursors[stream] = first_cursor(stream, slice.begin, context);
    const x64::BadId bad = variant.function(cursors);
    if (bad.lookup >= 0) throw fault_of(followed_[static_cast<size_t>(bad.lookup)], bad.id);
  }

 private:
  // What `run` needs of a stream, close together in memory.
  struct Start {
    ir::NodeId node;  // None for a position or a random number.
    bool has_lookups;
    bool is_random;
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

  runtime::IndexFault fault_of(const FollowedLookup& lookup, int64_t id) const {
    return {.table = streams_[lookup.table].access.node,
            .source = streams_[lookup.ids].access.node,
            .index = id,
            .extent = lookup.extent};
  }

  intptr_t first_cursor(size_t stream, int64_t row, const runtime::StageContext& context) const {
    const Start& start = starts_[stream];
    if (start.is_random) return random_cursor(streams_[stream], first_point(row, context), context);
    int64_t first = start.offset + start.stride * row;
    if (start.has_lookups)
      first += runtime::looked_up_offset(streams_[stream].access, first_point(row, context), context);
    if (start.node == ir::NodeId::none) return first;
    return reinterpret_cast<intptr_t>(context[start.node].bytes_at(first, start.element_bytes));
  }

  const int64_t* first_point(int64_t row, const runtime::StageContext& context) const {
    int64_t* const point = reinterpret_cast<int64_t*>(context.scratch) + starts_.size();
    std::fill_n(point, iterators_, 0);
    point[0] = row;
    return point;
  }

  static intptr_t random_cursor(const Stream& stream, const int64_t* point,
                                const runtime::StageContext& context) {
    const auto counter = static_cast<uint64_t>(runtime::evaluate(stream.indices.back(), point, context));
    const uint64_t state = random_state(random_key(stream, point, context), counter);
    return static_cast<intptr_t>(state * inverse_random_step);
  }

  std::vector<Stream> streams_;
  std::vector<FollowedLookup> followed_;
  size_t iterators_;
  std::vector<Start> starts_;
  std::vector<Variant> variants_;
};

// For a lookup that the code does not follow, it is called for each row. A sum over the rows would lose its
// blocks that way.
bool can_go_row_by_row(const TileProgram& program) {
  const auto sums_over_rows = [&](const Instruction& instruction) {
    if (instruction.kind != Instruction::Kind::store) return false;
    const Stream& target = program.streams[instruction.stream];
    return !x64::moves_along(instruction.stream, 0, program) && !target.gathers_along_first;
  };
  const int64_t row_elements = ir::product(program.space) / program.space[0];
  return program.column_iterator != 0 && row_elements >= fewest_elements_in_gathered_row &&
         std::ranges::none_of(program.instructions, sums_over_rows);
}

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

std::unique_ptr<runtime::Stage> make_machine_code_stage(const TileProgram& given,
                                                        const runtime::Slicing& slicing) {
  const auto lanes = static_cast<int>(tile_ops().lanes);
  if (lanes < least_lanes || !slicing.may_generate_code) return nullptr;
  const TileProgram tiles = x64::with_followed_lookups(given);
  const bool goes_row_by_row = gathers_rows(tiles);
  if (goes_row_by_row && !can_go_row_by_row(tiles)) return nullptr;
  const std::optional<std::vector<x64::MicroOp>> ops = x64::to_micro_ops(tiles);
  if (!ops) return nullptr;

  const TileProgram program = with_streams_for_padding(tiles);
  const x64::LoopPlan::Vectors vectors{.lanes = lanes,
                                       .registers = x64::VectorAssembler::free_registers(lanes)};
  auto stage = std::make_unique<MachineCodeStage>(program);
  const std::vector<int64_t> counts = goes_row_by_row ? std::vector<int64_t>{1} : slicing.counts;
  const int64_t most_terms = x64::moves_single_lanes(program) ? most_sum_terms_by_lanes : most_sum_terms;
  for (const int64_t count : counts) {
    const x64::LoopPlan plan(program, *ops, count, vectors);
    if (plan.longest_sum > most_terms) return nullptr;
    if (plan.space[program.column_iterator] >= too_many_columns) return nullptr;
    stage->add_variant(count, x64::assemble_loops(program, plan, lanes));
  }
  if (goes_row_by_row) return with_overflow_check(row_by_row(std::move(stage)), program.overflow_checks);
  return with_overflow_check(std::move(stage), program.overflow_checks);
}

}  // namespace graft::cpu
