#include "framework/schedule/attention_cost.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/attention/tiling.h"
#include "framework/ir/visit.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler::cost {
namespace {

// What a statement takes for each score.
double score_microseconds(const ir::Assignment& statement) {
  constexpr double multiply_add = 1.3e-5;
  constexpr double light_operation = 1.5e-5;
  constexpr double heavy_operation = 2e-4;
  const ir::AttentionStep step = ir::attention_step(statement);
  if (step == ir::AttentionStep::row) return 0;
  if (step != ir::AttentionStep::pointwise) return static_cast<double>(statement.space.back()) * multiply_add;
  return ir::reduce(statement.value, 0.0, [](double time, const ir::Expr& expr) {
    const bool is_heavy = expr.op == ir::Op::random || ir::op_info(expr.op).cost == ir::OpCost::heavy;
    return time + (is_heavy ? heavy_operation : light_operation);
  });
}

}  // namespace

AttentionCost::AttentionCost(const ir::Code& statements) : form_(ir::attention_of(statements)) {
  ir::iter(statements, [&](const ir::Assignment& statement) {
    const int64_t width = statement.space[form_.iterators.width];
    if (width > 1) widths_ += width;
    score_microseconds_ += score_microseconds(statement);
    if (form_.is_shared(statement.target))
      shared_elements_ += ir::points_used(statement.target, statement.space);
  });
}

// What other masks hide depends on the data, so only a causal one counts.
int64_t AttentionCost::scores_of_strip(int64_t first_query) const {
  const int64_t end_query = std::min(first_query + cpu::attention::strip_queries(form_), form_.queries());
  const bool starts_at_first_key = form_.is_causal && !form_.reads_only_visible_keys;
  const int64_t keys = starts_at_first_key ? std::min(form_.keys(), end_query) : form_.keys();
  return (end_query - first_query) * keys;
}

double AttentionCost::part_microseconds(int64_t part, int64_t parts) const {
  // To find a strip's operands, and to enter its loops.
  constexpr double strip_microseconds = 0.5;
  // To fetch an element of a query, and about as much of the keys.
  constexpr double fetch_microseconds = 3e-4;
  const cpu::attention::Deal deal(form_, parts);
  const int64_t fetched = form_.has_few_queries() ? form_.queries() : cpu::attention::strip_queries(form_);
  const auto fetching = static_cast<double>(fetched * widths_) * fetch_microseconds;
  double time = 0;
  for (int64_t round = 0; deal.gives(part, round); ++round) {
    const auto scores = static_cast<double>(scores_of_strip(deal.first_query(part, round)));
    time += strip_microseconds + fetching + scores * score_microseconds_;
  }
  return time;
}

int AttentionCost::threads(const Machine& machine) const {
  const double microseconds = static_cast<double>(form_.outer_points()) * part_microseconds(0, 1);
  return static_cast<int>(std::clamp<double>(microseconds / fork_microseconds, 1, machine.threads));
}

int64_t AttentionCost::parts(const Machine& machine) const {
  // More parts must gain more than the estimates' noise.
  constexpr double least_gain = 0.97;
  const int team = threads(machine);
  const auto time_with = [&](int64_t parts) {
    double slowest = 0;
    for (int64_t part = 0; part < parts; ++part) slowest = std::max(slowest, part_microseconds(part, parts));
    const double computing = static_cast<double>(divide_up(form_.outer_points() * parts, team)) * slowest;
    if (parts == 1 || shared_elements_ == 0) return computing;
    // Each copy is cleared, and read again.
    return computing + fork_microseconds + 2 * join_microseconds(parts * shared_elements_) / team;
  };

  const int64_t most = std::min<int64_t>(cpu::attention::Deal(form_, 1).strips(), team);
  int64_t best = 1;
  double best_time = time_with(best);
  for (int64_t parts = 2; parts <= most; ++parts) {
    const double time = time_with(parts);
    if (time >= least_gain * best_time) continue;
    best = parts;
    best_time = time;
  }
  return best;
}

Tasks AttentionCost::tasks(int64_t count) const {
  const int64_t parts = count / form_.outer_points();
  const auto microseconds = [cost = *this, parts](runtime::Slice range) {
    double time = 0;
    for (int64_t task = range.begin; task < range.begin + range.count; ++task)
      time += cost.part_microseconds(task % parts, parts);
    return time;
  };
  return {.count = count, .microseconds = microseconds};
}

double AttentionCost::flops() const {
  int64_t scores = 0;
  for (int64_t query = 0; query < form_.queries(); query += cpu::attention::strip_queries(form_))
    scores += scores_of_strip(query);
  return 2 * static_cast<double>(form_.outer_points() * form_.inner_points() * scores * widths_);
}

bool strips_leave_threads_idle(const ir::Extents& space, const Machine& machine) {
  // A shorter strip is over too soon to repay the barriers between separate products and loops.
  constexpr int64_t keys_of_long_strip = 1024;
  const ir::AttentionIterators iterators(space);
  int64_t strips = divide_up(space[iterators.query], cpu::attention::wide_strip);
  for (size_t axis = 0; axis < iterators.query; ++axis) strips *= space[axis];
  return space[iterators.key] >= keys_of_long_strip && 2 * strips <= machine.threads;
}

}  // namespace graft::scheduler::cost
