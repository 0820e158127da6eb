#include "framework/runtime/section.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/faults.h"
#include "framework/runtime/overflow.h"
#include "framework/runtime/sanitizer.h"
#include "framework/runtime/stopwatch.h"

namespace graft::runtime {

Section::Section(const SectionSchedule& schedule, const ir::Nodes& nodes, StageCache& stages)
    : nodes_(&nodes),
      rows_(schedule.rows),
      slice_rows_(schedule.slice_rows),
      has_tasks_(schedule.tasks > 0),
      local_bytes_(schedule.local_bytes),
      partials_(schedule.partials) {
  for (const StageSchedule& stage : schedule.stages) calls_.push_back(bind(stage, schedule, stages));
  lay_out_passing_memory();
}

void Section::rename(const Renaming& renaming) {
  for (Partial& partial : partials_) partial.node = renaming.at(partial.node);
  for (Call& call : calls_) {
    for (Operand& operand : call.operands) operand.node = renaming.at(operand.node);
  }
}

Section::Operand Section::locate(ir::NodeId node, const SectionSchedule& schedule) const {
  Operand operand{.node = node, .row_elements = (*nodes_)[node].elements() / rows_};
  if (const Partial* partial = schedule.partial_of(node)) {
    operand.home = Operand::Home::partial;
    operand.offset = partial->offset;
  } else if (const auto local = schedule.locals.find(node); local != schedule.locals.end()) {
    operand.home = Operand::Home::local;
    operand.offset = local->second;
  }
  return operand;
}

Section::Call Section::bind(const StageSchedule& stage, const SectionSchedule& schedule,
                            StageCache& stages) const {
  const auto [compiled, operands] = stages.get(stage.nest, *nodes_, stage.unstored, stage.slicing);
  Call call{.stage = compiled, .values_per_row = stage.nest.front().space[0] / rows_};
  for (const ir::NodeId node : operands) call.operands.push_back(locate(node, schedule));
  // A product overwrites its target itself, and the target of partials is reset when they are joined.
  for (const ir::Assignment& assignment : stage.nest) {
    const ir::NodeId target = assignment.target.node;
    if (!assignment.reset || assignment.engine != ir::Engine::vector) continue;
    if (schedule.partial_of(target) != nullptr) continue;
    const auto operand = static_cast<size_t>(std::ranges::find(operands, target) - operands.begin());
    call.resets.push_back({.operand = operand,
                           .accumulator = assignment.accumulator,
                           .elements = (*nodes_)[target].elements()});
  }
  return call;
}

void Section::lay_out_passing_memory() {
  int64_t end = local_bytes_;
  int64_t table_bytes = 0;
  int64_t scratch_bytes = 0;
  for (Call& call : calls_) {
    call.kept_offset = end;
    end += round_up(call.stage->kept_bytes, alignment);
    table_bytes = std::max(table_bytes, static_cast<int64_t>(call.operands.size() * sizeof(Memory)));
    scratch_bytes = std::max(scratch_bytes, call.stage->scratch_bytes);
  }
  table_offset_ = end;
  scratch_offset_ = table_offset_ + round_up(table_bytes, alignment);
  passing_bytes_ = scratch_offset_ + round_up(scratch_bytes, alignment);
}

// Fills the table of operands. Under AddressSanitizer, the call's own locals are the only ones it may touch.
StageContext Section::enter(const Call& call, const PartContext& context, int64_t first_row) const {
  auto* const table = reinterpret_cast<Memory*>(context.passing + table_offset_);
  forbid(context.passing, local_bytes_);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& operand = call.operands[i];
    switch (operand.home) {
      case Operand::Home::shared:
        table[i] = {.data = context.addresses[static_cast<size_t>(operand.node)]};
        break;
      case Operand::Home::local:
        table[i] = {.data = context.passing + operand.offset, .first = first_row * operand.row_elements};
        if (is_sanitized)
          allow(table[i].data, slice_rows_ * operand.row_elements * size_of((*nodes_)[operand.node].type));
        break;
      case Operand::Home::partial:
        table[i] = {.data = context.partials + operand.offset};
        break;
    }
  }
  return {.memory = table,
          .part = context.part,
          .kept = context.passing + call.kept_offset,
          .scratch = context.passing + scratch_offset_};
}

void Section::run_rows(const Call& call, const PartContext& context, Slice rows) const {
  const StageContext stage = enter(call, context, rows.begin);
  for (const Reset& reset : call.resets) {
    const Operand& target = call.operands[reset.operand];
    const ElementType type = (*nodes_)[target.node].type;
    const int64_t first = rows.begin * target.row_elements;
    const int64_t count = rows.count == rows_ ? reset.elements : rows.count * target.row_elements;
    fill_neutral(stage.memory[reset.operand], type, reset.accumulator, first, count);
  }
  run_stage(call, stage,
            {.begin = rows.begin * call.values_per_row, .count = rows.count * call.values_per_row});
}

void Section::run_stage(const Call& call, const StageContext& stage, Slice slice) const {
  // A stage numbers its nodes itself.
  const auto real = [&](ir::NodeId own) { return call.operands[static_cast<size_t>(own)].node; };
  try {
    call.stage->run(stage, slice);
  } catch (const IndexFault& fault) {
    throw_index_out_of_range(*nodes_, real(fault.table), real(fault.source), fault.index, fault.extent);
  } catch (const OverflowFault& fault) {
    throw_overflow(*nodes_, {.target = real(fault.target), .kind = fault.kind, .stored = fault.stored});
  }
}

void Section::run_tasks(const PartContext& context, const Share& share) const {
  const Call& call = calls_.front();
  const StageContext stage = enter(call, context, 0);
  const bool keeps_memory = call.stage->kept_bytes > 0;
  for (const Partial& partial : partials_) partial.begin(context.partials);
  if (keeps_memory) call.stage->begin(stage);
  run_stage(call, stage, {.begin = share.first_slice, .count = share.end_slice - share.first_slice});
  if (keeps_memory) call.stage->end(stage);
  for (const Partial& partial : partials_) partial.end(context.partials);
}

// A stage begins and ends in its turn: in a section of one slice, `begin` may read what an earlier stage
// wrote, and a later one what `end` writes.
void Section::run_call(const Call& call, const PartContext& context, const Share& share,
                       int64_t slice) const {
  const int64_t first_row = slice * slice_rows_;
  const bool keeps_memory = call.stage->kept_bytes > 0;
  if (keeps_memory && slice == share.first_slice) call.stage->begin(enter(call, context, 0));
  run_rows(call, context, {.begin = first_row, .count = std::min(slice_rows_, rows_ - first_row)});
  if (keeps_memory && slice == share.end_slice - 1) call.stage->end(enter(call, context, 0));
}

void Section::run(const PartContext& context, const Share& share) const {
  const Forbidden locals(context.passing, local_bytes_);
  if (has_tasks_) return add_seconds(context.seconds, [&] { run_tasks(context, share); });
  for (const Partial& partial : partials_) partial.begin(context.partials);
  for (int64_t slice = share.first_slice; slice < share.end_slice; ++slice) {
    for (size_t i = 0; i < calls_.size(); ++i) {
      double* const seconds = context.seconds == nullptr ? nullptr : &context.seconds[i];
      add_seconds(seconds, [&] { run_call(calls_[i], context, share, slice); });
    }
    for (const Partial& partial : partials_) partial.after_slice(context.partials, slice);
  }
  for (const Partial& partial : partials_) partial.end(context.partials);
}

}  // namespace graft::runtime
