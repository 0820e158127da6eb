#include "framework/cpu/attention/passes.h"

#include <algorithm>
#include <iterator>

#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"

namespace graft::cpu::attention {
namespace {

// A section that is run again for one of its results has others that nothing reads. They are locals, which
// have no memory, though they are neither squares nor rows.
bool is_unread_sum(const ir::Assignment& statement, const ir::Function& function) {
  const ir::Access& target = statement.target;
  if (std::ranges::count(function.locals, target.node) == 0) return false;
  const ir::AttentionIterators iterators(statement.space);
  for (size_t axis = 0; axis < iterators.query; ++axis) {
    if (!ir::depends_on(target, axis)) return true;
  }
  return !ir::has_queries(target, statement.space) || ir::depends_on(target, iterators.width);
}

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

// Calls `f(statement, pass)` in the order in which statements run on a key.
template <class Passes, class F>
void for_each_with_keys(Passes& passes, const F& f) {
  for (auto& pass : passes) {
    for (auto* nest : {&pass.scores, &pass.pointwise, &pass.sums}) {
      for (auto& statement : *nest) f(statement, pass);
    }
  }
}

}  // namespace

std::vector<Pass> cut_into_passes(const ir::Function& function) {
  std::vector<Pass> passes(1);
  for (const ir::Statement& each : function.body) {
    const auto& statement = std::get<ir::Assignment>(each);
    if (is_unread_sum(statement, function)) continue;
    if (needs_new_pass(statement, passes.back())) passes.emplace_back();
    place_of(statement, passes.back()).push_back(statement);
  }
  return passes;
}

std::map<ir::NodeId, Span> spans_of_squares(const std::vector<Pass>& passes, const ir::Function& function) {
  std::map<ir::NodeId, Span> spans;
  std::map<ir::NodeId, const Pass*> first_passes;
  size_t number = 0;
  for_each_with_keys(passes, [&](const ir::Assignment& statement, const Pass& pass) {
    ir::iter(statement, [&](const ir::Access& access) {
      const bool has_keys = ir::depends_on(access, ir::AttentionIterators(statement.space).key);
      if (!has_keys || std::ranges::count(function.locals, access.node) == 0) return;
      Span& span = spans.try_emplace(access.node, Span{.first = number}).first->second;
      span.last = number;
      span.crosses_passes |= first_passes.try_emplace(access.node, &pass).first->second != &pass;
      span.meets_product |= ir::attention_step(statement) != ir::AttentionStep::pointwise;
    });
    ++number;
  });
  return spans;
}

void reuse_squares(std::vector<Pass>& passes, const ir::Function& function) {
  const std::map<ir::NodeId, Span> spans = spans_of_squares(passes, function);
  // A place is the first square that lay there. Each is listed by when it becomes free.
  std::multimap<size_t, ir::Access> places;
  std::map<ir::NodeId, ir::Access> place_of_square;
  size_t number = 0;
  for_each_with_keys(passes, [&](ir::Assignment& statement, const Pass& /*pass*/) {
    const auto span = spans.find(statement.target.node);
    const bool starts_square = span != spans.end() && span->second.first == number;
    if (starts_square && (span->second.crosses_passes || span->second.meets_product)) {
      // The place that was used last is the likeliest to be in cache.
      const auto busy = places.upper_bound(number);
      const ir::Access place =
          busy == places.begin() ? statement.target : places.extract(std::prev(busy)).mapped();
      places.emplace(span->second.last, place);
      place_of_square[span->first] = place;
    }
    ir::map(statement, [&](ir::Access& access) {
      if (const auto place = place_of_square.find(access.node); place != place_of_square.end())
        access = place->second;
    });
    ++number;
  });
}

}  // namespace graft::cpu::attention
