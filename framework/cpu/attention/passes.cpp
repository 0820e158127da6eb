#include "framework/cpu/attention/passes.h"

#include <algorithm>

#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"

namespace graft::cpu::attention {
namespace {

bool needs_new_pass(const ir::Assignment& statement, const Pass& pass) {
  const bool is_scores = ir::attention_step(statement) == ir::AttentionStep::scores;
  return std::ranges::any_of(pass.pointwise, [&](const ir::Assignment& earlier) {
    const ir::Access& written = earlier.target;
    if (is_scores) return written.node == statement.target.node;
    return ir::is_attention_row(written, earlier.space) && ir::reads(statement, written.node);
  });
}

runtime::Nest& place_of(const ir::Assignment& statement, Pass& pass) {
  switch (ir::attention_step(statement)) {
    case ir::AttentionStep::row:
      return pass.rows;
    case ir::AttentionStep::scores:
      return pass.scores;
    case ir::AttentionStep::pointwise:
      return pass.pointwise;
    default:
      return pass.sums;
  }
}

}  // namespace

std::vector<Pass> cut_into_passes(const ir::Code& statements) {
  std::vector<Pass> passes(1);
  for (const ir::Statement& each : statements) {
    const auto& statement = std::get<ir::Assignment>(each);
    if (needs_new_pass(statement, passes.back())) passes.emplace_back();
    place_of(statement, passes.back()).push_back(statement);
  }
  return passes;
}

}  // namespace graft::cpu::attention
