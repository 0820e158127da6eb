#include "models/export/onnx/statement.h"

#include <algorithm>

#include "framework/shape/monomial.h"

namespace graft::to_onnx {
namespace {

bool is_never_negative(const Size& size) {
  return std::ranges::all_of(
      monomials(size), [](const Monomial& term) { return term.coefficient >= 0 && term.quotients.empty(); });
}

}  // namespace

std::optional<size_t> Position::plain() const {
  if (offset != 0 || !lookups.empty() || scales.size() != 1) return std::nullopt;
  if (scales.begin()->second != 1) return std::nullopt;
  return scales.begin()->first;
}

Sizes Access::view() const {
  Sizes sizes;
  for (const Subscript& subscript : subscripts) sizes.push_back(subscript.extent);
  return sizes;
}

Iterators Access::iterators() const {
  Iterators all;
  for (const auto& [position, extent] : subscripts) {
    Iterators own;
    for (const auto& [scale, source] : position.lookups) own = joined(own, source.iterators());
    for (const auto& [iterator, scale] : position.scales) own = joined(own, {iterator});
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Sizes Statement::extents_of(const Iterators& iterators) const {
  Sizes sizes;
  for (const size_t iterator : iterators) sizes.push_back(extents[iterator]);
  return sizes;
}

bool Statement::is_at_most(const Size& a, const Size& b) const {
  const Size margin = b - a;
  if (is_never_negative(margin)) return true;
  // A fact's slack is never negative, so neither is a margin that is at least as large. An equality's slack
  // is 0.
  return std::ranges::any_of(facts, [&](const Requirement& fact) {
    const Size slack = fact.right - fact.left;
    const bool is_equality = fact.relation == Requirement::Relation::equal;
    return is_never_negative(margin - slack) || (is_equality && is_never_negative(margin + slack));
  });
}

bool Statement::is_padded(const Subscript& subscript) const {
  if (!subscript.position.lookups.empty()) return false;
  Size lowest = subscript.position.offset;
  Size highest = lowest;
  for (const auto& [iterator, scale] : subscript.position.scales) {
    const bool rises = is_at_most(0, scale);
    if (!rises && !is_at_most(scale, 0)) return true;
    Size& end = rises ? highest : lowest;
    end = end + scale * (extents[iterator] - 1);
  }
  return !is_at_most(0, lowest) || !is_at_most(highest + 1, subscript.extent);
}

std::optional<Run> Statement::run_of(const Subscript& subscript) const {
  const Position& position = subscript.position;
  Run run;
  auto rest = position.scales;
  std::erase_if(rest, [&](const auto& term) { return extents[term.first] == 1; });
  // From the fastest iterator on: the next one's scale is the length so far.
  while (!rest.empty()) {
    const auto next = std::ranges::find_if(rest, [&](const auto& term) { return term.second == run.length; });
    if (next == rest.end()) return std::nullopt;
    run.iterators.insert(run.iterators.begin(), next->first);
    run.length = run.length * extents[next->first];
    rest.erase(next);
  }
  if (!position.lookups.empty() || is_padded(subscript)) return std::nullopt;
  return run;
}

}  // namespace graft::to_onnx
