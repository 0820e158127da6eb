#include "framework/schedule/attention_cost.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/attention/tiling.h"
#include "framework/ir/attention.h"
#include "framework/ir/visit.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler::cost {
namespace {

// For each score.
double score_microseconds(const ir::Assignment& statement) {
  constexpr double multiply_add = 1.4e-5;
  constexpr double light_operation = 1.5e-5;
  constexpr double heavy_operation = 2e-4;
  constexpr double random_number = 4e-4;
  const ir::AttentionStep step = ir::attention_step(statement);
  if (step == ir::AttentionStep::row) return 0;
  if (step != ir::AttentionStep::pointwise) return static_cast<double>(statement.space.back()) * multiply_add;
  return ir::reduce(statement.value, 0.0, [](double time, const ir::Expr& expr) {
    if (expr.op == ir::Op::random) return time + random_number;
    return time + (ir::op_info(expr.op).cost == ir::OpCost::heavy ? heavy_operation : light_operation);
  });
}

// What other masks hide depends on the data, so only a causal one counts.
double keys_of_mean_query(const ir::Attention& form) {
  const int64_t under_diagonal = (form.queries() + cpu::attention::strip_queries(form)) / 2;
  return static_cast<double>(form.is_causal ? std::min(form.keys(), under_diagonal) : form.keys());
}

int64_t shared_elements(const ir::Code& statements, const ir::Attention& form) {
  return ir::reduce(statements, int64_t{0}, [&](int64_t elements, const ir::Assignment& statement) {
    return elements +
           (form.is_shared(statement.target) ? ir::points_used(statement.target, statement.space) : 0);
  });
}

double attention_microseconds(const ir::Code& statements) {
  // To find a strip's operands, and to enter its loops.
  constexpr double strip_microseconds = 0.5;
  const ir::Attention form = ir::attention_of(statements);
  const double per_score = ir::reduce(statements, 0.0, [](double time, const ir::Assignment& each) {
    return time + score_microseconds(each);
  });
  const auto queries = static_cast<double>(form.inner_points() * form.queries());
  const auto strips = static_cast<double>(cpu::attention::strips_to_deal(form));
  const double per_point = queries * keys_of_mean_query(form) * per_score + strips * strip_microseconds;
  return static_cast<double>(form.outer_points()) * per_point;
}

}  // namespace

Tasks attention_tasks(const ir::Code& statements, int64_t count) {
  const double each = attention_microseconds(statements) / static_cast<double>(count);
  return {.count = count,
          .microseconds = [each](runtime::Slice tasks) { return each * static_cast<double>(tasks.count); }};
}

double attention_flops(const ir::Code& statements) {
  const ir::Attention form = ir::attention_of(statements);
  const int64_t multiply_adds =
      ir::reduce(statements, int64_t{0}, [](int64_t total, const ir::Assignment& each) {
        return each.space.back() > 1 ? total + ir::product(each.space) : total;
      });
  const double visible = keys_of_mean_query(form) / static_cast<double>(form.keys());
  return 2 * static_cast<double>(multiply_adds) * visible;
}

int attention_threads(const ir::Code& statements, const Machine& machine) {
  return static_cast<int>(
      std::clamp<double>(attention_microseconds(statements) / fork_microseconds, 1, machine.threads));
}

int64_t attention_parts(const ir::Code& statements, const Machine& machine) {
  // More parts must gain more than the estimates' noise.
  constexpr double least_gain = 0.97;
  const ir::Attention form = ir::attention_of(statements);
  const int threads = attention_threads(statements, machine);
  const int64_t points = form.outer_points();
  const int64_t strips = cpu::attention::strips_to_deal(form);
  const double per_strip = attention_microseconds(statements) / static_cast<double>(points * strips);
  const int64_t shared = shared_elements(statements, form);

  const auto time_with = [&](int64_t parts) {
    const int64_t most_strips = divide_up(points * parts, threads) * divide_up(strips, parts);
    const double computing = static_cast<double>(most_strips) * per_strip;
    if (parts == 1 || shared == 0) return computing;
    // Each copy is cleared, and read again.
    return computing + fork_microseconds + 2 * join_microseconds(parts * shared) / threads;
  };
  int64_t best = 1;
  for (int64_t parts = 2; parts <= std::min<int64_t>(strips, threads); ++parts) {
    if (time_with(parts) < least_gain * time_with(best)) best = parts;
  }
  return best;
}

}  // namespace graft::scheduler::cost
