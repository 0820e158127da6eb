#include "framework/tensor/detail/roots.h"

#include <set>

namespace graft::detail {

void Roots::add_operator(const std::vector<TensorId>& operands, bool is_differentiable) {
  const std::set<TensorId> distinct(operands.begin(), operands.end());
  for (const TensorId operand : distinct) {
    consume(operand);
    if (is_differentiable) add_backprop(operand);
  }
}

void Roots::add_statement(const Assign& assign) {
  for_each_read(assign, [&](const Ref& ref) { consume(ref); });
  consume(assign.target);
}

void Roots::add_call(const CallStep& call) {
  for (const TensorId argument : call.arguments) consume(argument);
}

void Roots::add_exchange(const ExchangeStep& exchange) { consume(exchange.source); }

void Roots::make_internal(TensorId id) {
  entries_[id] = {.standing = ir::Standing::shared, .is_in_backprop = true};
}

ir::Standing Roots::standing(TensorId id) const {
  const Entry found = entry(id);
  if (found.standing == ir::Standing::embedded && found.is_kept) return ir::Standing::shared;
  return found.standing;
}

bool Roots::is_forward_root(TensorId id) const {
  const Entry found = entry(id);
  return found.standing == ir::Standing::root && !found.is_kept;
}

void Roots::keep_only(const std::unordered_set<TensorId>& ids) {
  std::erase_if(entries_, [&](const auto& each) { return !ids.contains(each.first); });
}

Roots::Entry Roots::entry(TensorId id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? Entry{} : found->second;
}

void Roots::consume(TensorId id) {
  ir::Standing& standing = entries_[id].standing;
  standing = standing == ir::Standing::root ? ir::Standing::embedded : ir::Standing::shared;
}

void Roots::consume(const Ref& ref) {
  if (ref.field == Field::value) consume(ref.id());
}

}  // namespace graft::detail
