// Gives a logic's members their indices, once their shapes are closed:
//
//   "."  with  8|4 = 8|4 + 4          =>    y[i, j] = x[i, j] + b[j]          for i < 8, j < 4
//   "ij,jk->ik"                       =>    y[i, k] += a[i, j] * b[j, k]
//
// Each axis of a row that broadcasts gets an iterator, and so does each label of a spec.

#include <map>

#include "framework/base/text.h"
#include "framework/shape/alignment.h"
#include "framework/shape/einsum_match.h"
#include "framework/shape/logic.h"

namespace graft::shape {
namespace {

std::vector<OpenShape> with_values(std::vector<OpenShape> shapes, const SizeValues& sizes) {
  if (sizes.empty()) return shapes;
  for (OpenShape& shape : shapes) {
    for (const auto row : rows) {
      for (Axis& axis : (shape.*row).value()) axis.size = axis.size.evaluate(sizes);
    }
  }
  return shapes;
}

// `bound` are the members with values for their symbols.
void project_broadcast(std::span<const OpenShape> members, std::span<const OpenShape> bound, size_t row,
                       Projections& projections) {
  const Row joined = broadcast_members(bound, row, result_member);
  for (const Axis& axis : joined) projections.space.push_back(axis.size);
  for (size_t member = 0; member < members.size(); ++member) {
    const Row& declared = *row_of(members[member], row);
    const Row& evaluated = *row_of(bound[member], row);
    // A shorter row takes the last of the iterators.
    const size_t first_iterator = projections.space.size() - declared.size();
    for (size_t i = 0; i < declared.size(); ++i) {
      const size_t iterator = first_iterator + i;
      const bool stretches = evaluated[i].size == 1 && projections.space[iterator] != 1;
      // A symbol that happens to be 1 does not broadcast.
      if (stretches && declared[i].size != 1) {
        throw Mismatch{.first = blame_row(bound, member, row),
                       .expected = text(to_string(OpenRow(joined)), " of the other operands")};
      }
      projections.indices[member].push_back(stretches ? ir::Index{} : ir::Index::iterator(iterator));
    }
  }
}

void project_einsum(const Logic& logic, std::span<const OpenShape> bound, Projections& projections) {
  const EinsumMatch match(logic, bound);
  match.require_solved();
  std::map<std::string, size_t> iterators;
  for (size_t member = 0; member < bound.size(); ++member) {
    for (const AxisPattern& axis : match.expand(member)) {
      ir::Index index{.offset = axis.offset};
      for (const auto& term : axis.terms) {
        const auto [entry, is_new] = iterators.try_emplace(term.label, projections.space.size());
        if (is_new) projections.space.push_back(match.size_of(term.label));
        index.add(ir::Index::iterator(entry->second), term.scale);
      }
      projections.indices[member].push_back(std::move(index));
    }
  }
}

}  // namespace

Projections project(const Logic& logic, std::span<const OpenShape> members, const SizeValues& sizes) {
  std::vector<OpenShape> aligned(members.begin(), members.end());
  if (logic.spec == nullptr) align(aligned, logic, sizes);
  const std::vector<OpenShape> bound = with_values(aligned, sizes);
  Projections projections{.indices = std::vector<std::vector<ir::Index>>(members.size())};
  for (size_t row = 0; row < rows.size(); ++row) {
    if (logic.broadcasts(row)) project_broadcast(aligned, bound, row, projections);
  }
  if (logic.spec != nullptr) project_einsum(logic, bound, projections);
  return projections;
}

}  // namespace graft::shape
