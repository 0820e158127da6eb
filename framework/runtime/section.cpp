#include "framework/runtime/section.h"

#include <algorithm>
#include <chrono>

#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"
#include "framework/ir/rows.h"
#include "framework/runtime/allocator.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/faults.h"
#include "framework/runtime/overflow.h"
#include "framework/runtime/sanitizer.h"

namespace graft::runtime {
namespace {

using ir::Assignment;
using ir::NodeId;

// Locals that one nest both makes and uses up, one element at each point.
std::vector<std::set<NodeId>> find_unstored(const std::vector<Nest>& nests, const std::set<NodeId>& locals,
                                            const ir::Nodes& nodes) {
  std::map<NodeId, std::optional<size_t>> only_nest;
  for (size_t i = 0; i < nests.size(); ++i) {
    for (const Assignment& assignment : nests[i]) {
      ir::iter(assignment, [&](const NodeId& node) {
        if (auto& nest = only_nest.try_emplace(node, i).first->second; nest != i) nest.reset();
      });
      const bool passes_in_registers = assignment.engine == ir::Engine::vector && !assignment.reset &&
                                       nodes[assignment.target.node].type == ElementType::f32 &&
                                       ir::is_injective(assignment.target, assignment.space);
      if (!passes_in_registers) only_nest[assignment.target.node].reset();
    }
  }
  std::vector<std::set<NodeId>> unstored(nests.size());
  for (const auto& [node, nest] : only_nest) {
    if (nest && locals.contains(node)) unstored[*nest].insert(node);
  }
  return unstored;
}

StageInfo describe_stage(const Nest& nest, const Stage& stage, const std::set<NodeId>& unstored,
                         const ir::Nodes& nodes) {
  const Assignment& first = nest.front();
  StageInfo info{
      .kind = first.engine == ir::Engine::vector ? "fused" : text("onednn ", to_string(first.engine)),
      .implementation = stage.implementation};
  if (first.engine != ir::Engine::vector) info.flops = 2 * static_cast<double>(ir::product(first.space));
  std::set<NodeId> read = unstored;
  std::set<NodeId> written = unstored;
  const auto note = [&](NodeId node, std::vector<std::string>& names, const std::string& suffix) {
    names.push_back(name_of(nodes, node) + suffix);
    info.bytes += static_cast<double>(std::min(nodes[node].elements(), ir::product(first.space)) *
                                      size_of(nodes[node].type));
  };
  for (const Assignment& assignment : nest) {
    for_each_read(assignment, [&](const ir::Access& access) {
      if (read.insert(access.node).second) note(access.node, info.reads, "");
    });
    const NodeId target = assignment.target.node;
    read.insert(target);
    if (written.insert(target).second)
      note(target, info.writes,
           nodes[target].dims.empty() ? "" : text('[', join(nodes[target].dims, ","), ']'));
  }
  return info;
}

// Within a slice a sum runs in f32, and each thin row adds to the same few totals. So a long sum of such rows
// wants short slices.
int64_t slices_for_accuracy(const Assignment& assignment, const ir::Nodes& nodes) {
  constexpr int64_t thin_row = 16;
  constexpr int64_t long_sum = 2048;
  constexpr int64_t terms_in_slice = 512;
  const int64_t terms = ir::product(assignment.space);
  const bool is_long_and_thin = terms > long_sum && terms < thin_row * assignment.space[0];
  const bool is_sum =
      ir::joining(assignment.accumulator) == ir::Accumulator::add && ir::reduces_over_rows(assignment, nodes);
  return is_long_and_thin && is_sum ? divide_up(terms, terms_in_slice) : 1;
}

}  // namespace

Section::Section(const ir::Section& section, SectionSetting& setting)
    : nodes_(&setting.nodes), rows_(section.rows) {
  choose_slice_rows(section, setting.parts);
  add_partials(section, setting);
  const std::vector<Nest> nests = form_nests(section.body, setting.nodes);
  const std::vector<std::set<NodeId>> unstored = find_unstored(nests, setting.locals, setting.nodes);
  place_locals(nests, unstored, setting.locals);
  for (size_t i = 0; i < nests.size(); ++i) add_call(nests[i], unstored[i], setting);

  size_t most_operands = 0;
  int64_t most_scratch = 0;
  for (const Call& call : calls_) {
    most_operands = std::max(most_operands, call.operands.size());
    most_scratch = std::max(most_scratch, call.stage->scratch_bytes);
  }
  table_offset_ = passing_bytes_;
  scratch_offset_ = table_offset_ + round_up(static_cast<int64_t>(most_operands * sizeof(Memory)), alignment);
  passing_bytes_ = scratch_offset_ + round_up(most_scratch, alignment);
}

// Vector code wants slices that fit the first-level cache, and oneDNN thicker ones that fit the second.
void Section::choose_slice_rows(const ir::Section& section, size_t parts) {
  int64_t most = rows_;
  int64_t largest = 1;
  int64_t wanted_elements = 4096;
  int64_t most_at_full_speed = rows_;
  int64_t for_accuracy = 1;
  ir::iter(section.body, [&](const Assignment& assignment) {
    most = std::min(most, ir::max_slices(assignment, *nodes_));
    for_accuracy = std::max(for_accuracy, slices_for_accuracy(assignment, *nodes_));
    if (assignment.engine != ir::Engine::vector) wanted_elements = 32768;
    if (assignment.engine == ir::Engine::matmul && assignment.space.size() == 3)
      most_at_full_speed = std::min(most_at_full_speed, divide_up(assignment.space[0], 256));
    ir::iter(assignment, [&](const ir::Access& access) {
      if (const auto window = ir::row_window(access, assignment.space))
        largest = std::max(largest, ir::reach(access, assignment.space, *window));
    });
  });
  const auto threads = static_cast<int64_t>(parts);
  const bool has_library = wanted_elements > 4096;
  const bool is_worth_a_thread = largest >= 1024 || has_library;
  const int64_t wanted = std::max(divide_up(largest, wanted_elements), has_library ? 1 : for_accuracy);
  int64_t count = std::min({wanted, most_at_full_speed, most});
  if (is_worth_a_thread) count = round_up(count, threads);
  if (count > most) count = most < threads ? most : most / threads * threads;
  slice_rows_ = divide_up(rows_, count);
  // Thin rows are cut at whole vectors.
  if (largest / rows_ < 16 && slice_rows_ > 16) slice_rows_ = std::min(rows_, round_up(slice_rows_, 16));
}

void Section::add_partials(const ir::Section& section, SectionSetting& setting) {
  ir::iter(section.body, [&](const Assignment& assignment) {
    const NodeId node = assignment.target.node;
    const bool is_partial =
        setting.shared_targets.contains(node) || (slices() > 1 && ir::reduces_over_rows(assignment, *nodes_));
    if (!is_partial || homes_.contains(node)) return;
    Partial partial{.node = node,
                    .elements = (*nodes_)[node].elements(),
                    .accumulator = ir::joining(assignment.accumulator),
                    .reset = assignment.reset,
                    .offset = setting.lasting_bytes};
    // Seldom enough that the sums since the last time cost far more.
    const int64_t period =
        divide_up(256 * partial.elements, std::max<int64_t>(ir::product(assignment.space) / slices(), 1));
    const bool is_long_sum = partial.accumulator == ir::Accumulator::add &&
                             assignment.engine == ir::Engine::vector && slices() > 4 * period;
    partial.slices_per_total = is_long_sum ? period : 0;
    setting.lasting_bytes += partial.bytes();
    homes_.emplace(node, Operand{node, Operand::Home::partial, partial.offset});
    partials_.push_back(partial);
  });
}

// Locals whose lives do not overlap share their memory, which is then already in cache.
void Section::place_locals(const std::vector<Nest>& nests, const std::vector<std::set<NodeId>>& unstored,
                           const std::set<NodeId>& locals) {
  std::map<NodeId, std::pair<size_t, size_t>> lives;
  for (size_t i = 0; i < nests.size(); ++i) {
    for (const Assignment& assignment : nests[i]) {
      ir::iter(assignment, [&](const NodeId& node) {
        if (locals.contains(node) && !unstored[i].contains(node))
          lives.try_emplace(node, i, i).first->second.second = i;
      });
    }
  }
  const auto bytes = [&](NodeId node) { return (*nodes_)[node].bytes() / rows_ * slice_rows_; };
  Allocator allocator;
  for (size_t i = 0; i < nests.size(); ++i) {
    for (const auto& [node, life] : lives) {
      if (life.first == i)
        homes_.emplace(node, Operand{node, Operand::Home::local, allocator.take(bytes(node)),
                                     (*nodes_)[node].elements() / rows_});
    }
    for (const auto& [node, life] : lives) {
      if (life.second == i) allocator.give_back(homes_.at(node).offset, bytes(node));
    }
  }
  passing_bytes_ = allocator.end();
}

void Section::add_call(const Nest& nest, const std::set<NodeId>& unstored, SectionSetting& setting) {
  const auto is_partial = [&](NodeId node) {
    return std::ranges::find(partials_, node, &Partial::node) != partials_.end();
  };
  Call call{.scale = nest.front().space[0] / rows_};
  Slicing slicing{.counts = {slice_rows_ * call.scale},
                  .parts = setting.max_parts,
                  .library_threads = setting.library_threads,
                  .adds_to_target = is_partial(nest.front().target.node)};
  if (rows_ % slice_rows_ != 0) slicing.counts.push_back(rows_ % slice_rows_ * call.scale);
  const auto [stage, operands] = setting.stages.get(nest, *nodes_, unstored, slicing);
  call.stage = stage;
  for (const NodeId node : operands) {
    const Operand shared{.node = node, .row_elements = (*nodes_)[node].elements() / rows_};
    call.operands.push_back(homes_.try_emplace(node, shared).first->second);
  }
  for (const Assignment& assignment : nest) {
    const NodeId target = assignment.target.node;
    if (!assignment.reset || assignment.engine != ir::Engine::vector || is_partial(target)) continue;
    call.resets.push_back({static_cast<size_t>(std::ranges::find(operands, target) - operands.begin()),
                           assignment.accumulator});
  }
  call.kept = passing_bytes_;
  passing_bytes_ += round_up(stage->kept_bytes, alignment);
  calls_.push_back(std::move(call));
  info_.push_back(describe_stage(nest, *stage, unstored, *nodes_));
}

StageContext Section::enter(const Call& call, const PartContext& context, int64_t first_row) const {
  auto* const table = reinterpret_cast<Memory*>(context.passing + table_offset_);
  forbid(context.passing, calls_.front().kept);
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Operand& each = call.operands[i];
    switch (each.home) {
      case Operand::Home::shared:
        table[i] = {context.addresses[static_cast<size_t>(each.node)]};
        break;
      case Operand::Home::local:
        table[i] = {context.passing + each.offset, first_row * each.row_elements};
        allow(context.passing + each.offset, slice_rows_ * each.row_elements * size_of(ElementType::f32));
        break;
      case Operand::Home::partial:
        table[i] = {context.lasting + each.offset};
        break;
    }
  }
  return {table, context.part, context.passing + call.kept, context.passing + scratch_offset_};
}

void Section::run_slice(const Call& call, const PartContext& context, Slice rows) const {
  const StageContext stage = enter(call, context, rows.begin);
  for (const auto& [which, accumulator] : call.resets) {
    const Operand& target = call.operands[which];
    const ir::Node& node = (*nodes_)[target.node];
    fill_neutral(stage.memory[which], node.type, accumulator, rows.begin * target.row_elements,
                 rows.count == rows_ ? node.elements() : rows.count * target.row_elements);
  }
  const auto real = [&](NodeId own) { return call.operands[static_cast<size_t>(own)].node; };
  try {
    call.stage->run(stage, {rows.begin * call.scale, rows.count * call.scale});
  } catch (const IndexFault& fault) {
    throw_index_out_of_range(*nodes_, real(fault.table), real(fault.source), fault.index, fault.extent);
  } catch (const OverflowFault& fault) {
    throw_overflow(*nodes_, real(fault.target));
  }
}

void Section::run(const PartContext& context, int64_t first_slice, int64_t end_slice) const {
  const auto for_each_call = [&](const auto& f) {
    for (size_t i = 0; i < calls_.size(); ++i) {
      if (context.seconds == nullptr) {
        f(calls_[i]);
        continue;
      }
      const auto start = std::chrono::steady_clock::now();
      f(calls_[i]);
      context.seconds[i] += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
  };
  const Forbidden locals(context.passing, calls_.front().kept);  // They lie before all that stages keep.
  for (const Partial& partial : partials_) partial.begin(context.lasting);
  for (int64_t slice = first_slice; slice < end_slice; ++slice) {
    const int64_t first_row = slice * slice_rows_;
    // In a section of one slice, `begin` may read what an earlier stage wrote, and a later one what `end`
    // writes.
    for_each_call([&](const Call& call) {
      const bool keeps = call.stage->kept_bytes > 0;
      if (keeps && slice == first_slice) call.stage->begin(enter(call, context, 0));
      run_slice(call, context, {first_row, std::min(slice_rows_, rows_ - first_row)});
      if (keeps && slice == end_slice - 1) call.stage->end(enter(call, context, 0));
    });
    for (const Partial& partial : partials_) partial.after_slice(context.lasting, slice);
  }
  for (const Partial& partial : partials_) partial.end(context.lasting);
}

}  // namespace graft::runtime
