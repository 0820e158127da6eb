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
  if (offset != 0 || !lookups.empty() || scales.size() != 1 || scales.begin()->second != 1)
    return std::nullopt;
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
  return is_never_negative(b - a) || std::ranges::any_of(facts, [&](const Requirement& fact) {
           const Size slack = fact.right - fact.left;
           return is_never_negative(b - a - slack) ||
                  (fact.relation == Requirement::Relation::equal && is_never_negative(b - a + slack));
         });
}

bool Statement::is_padded(const Subscript& subscript) const {
  if (!subscript.position.lookups.empty()) return false;
  Size lowest = subscript.position.offset;
  Size highest = lowest;
  for (const auto& [iterator, scale] : subscript.position.scales) {
    if (!is_at_most(0, scale) && !is_at_most(scale, 0)) return true;
    Size& end = is_at_most(0, scale) ? highest : lowest;
    end = end + scale * (extents[iterator] - 1);
  }
  return !is_at_most(0, lowest) || !is_at_most(highest + 1, subscript.extent);
}

std::optional<Run> Statement::run_of(const Subscript& subscript) const {
  const Position& position = subscript.position;
  Run run;
  auto rest = position.scales;
  std::erase_if(rest, [&](const auto& term) { return extents[term.first] == 1; });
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

bool has(const Iterators& iterators, size_t iterator) { return std::ranges::count(iterators, iterator) > 0; }

Iterators joined(const Iterators& first, const Iterators& second) {
  Iterators all;
  for (const Iterators* part : {&first, &second}) {
    for (const size_t iterator : *part) {
      if (!has(all, iterator)) all.push_back(iterator);
    }
  }
  return all;
}

Iterators shared(Iterators first, const Iterators& second) {
  std::erase_if(first, [&](size_t iterator) { return !has(second, iterator); });
  return first;
}

Iterators without(Iterators first, const Iterators& second) {
  std::erase_if(first, [&](size_t iterator) { return has(second, iterator); });
  return first;
}

bool are_distinct(const Iterators& iterators) { return joined(iterators, {}).size() == iterators.size(); }

}  // namespace graft::to_onnx
