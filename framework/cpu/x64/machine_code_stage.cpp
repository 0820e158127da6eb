#include "framework/cpu/executable_memory.h"
#include "framework/cpu/target.h"
#include "framework/cpu/vector/overflow_check.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/x64/assemble_loops.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

using namespace x64;

// Beyond this, an f32 sum would lose mass. The tile interpreter sums in blocks.
constexpr int64_t max_sum_terms = 4096;

class MachineCodeStage : public runtime::Stage {
 public:
  explicit MachineCodeStage(const TileProgram& program) : streams_(program.streams) {
    scratch_bytes = round_up(std::ssize(streams_) * 8, runtime::alignment);
    for (const Stream& stream : streams_) {
      starts_.push_back({stream.indices.empty() ? stream.access.node : ir::NodeId::none, stream.has_lookups,
                         stream.offset, stream.strides[0]});
    }
  }

  void add(int64_t count, std::unique_ptr<Xbyak::CodeGenerator> code) {
    variants_.push_back({count, code->getCode<Loops>(), std::move(code)});
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    auto* const cursors = reinterpret_cast<intptr_t*>(context.scratch);
    for (size_t i = 0; i < starts_.size(); ++i) {
      const auto& [node, has_lookups, offset, stride] = starts_[i];
      int64_t start = offset + stride * slice.begin;
      if (node != ir::NodeId::none && has_lookups)
        start += runtime::looked_up_offset(streams_[i].access, nullptr, context);
      cursors[i] =
          node == ir::NodeId::none ? start : reinterpret_cast<intptr_t>(context[node].at<float>(start));
    }
    (variants_.front().count == slice.count ? variants_.front() : variants_.back()).function(cursors);
  }

 private:
  struct Start {
    ir::NodeId node;
    bool has_lookups;
    int64_t offset;
    int64_t stride;
  };
  struct Variant {
    int64_t count;
    Loops function;
    std::unique_ptr<Xbyak::CodeGenerator> code;
  };
  std::vector<Stream> streams_;
  std::vector<Start> starts_;
  std::vector<Variant> variants_;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_machine_code_stage(const TileProgram& program,
                                                        const runtime::Slicing& slicing) {
  const auto lanes = static_cast<int>(tile_ops().lanes);
  const auto ops = lanes >= 8 ? to_micro_ops(program) : std::nullopt;
  if (!ops || !may_run_generated_code()) return nullptr;
  auto stage = std::make_unique<MachineCodeStage>(program);
  for (const int64_t count : slicing.counts) {
    const LoopPlan plan(program, *ops, count, lanes, VectorAssembler::free_registers(lanes));
    if (plan.longest_sum > max_sum_terms || plan.space[program.column_iterator] >= 1 << 28) return nullptr;
    stage->add(count, assemble_loops(program, plan, lanes));
  }
  return with_overflow_check(std::move(stage), program.overflow_checks);
}

}  // namespace graft::cpu
