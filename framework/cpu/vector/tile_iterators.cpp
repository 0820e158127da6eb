#include "framework/cpu/vector/tile_iterators.h"

#include <algorithm>

#include "framework/ir/assignment.h"
#include "framework/ir/visit.h"

namespace graft::cpu {
namespace {

// The widest vector's, so that every CPU chooses alike.
constexpr int64_t assumed_lanes = 16;

// What an access costs for each element, where moving one element by itself costs 1.
constexpr double gather_cost = 8;
constexpr double whole_vector_cost = 2;
// A plain lookup works out only its first address in each row of a tile, and tends to stay in a few cache
// lines.
constexpr double pick_cost = 0.5;
constexpr double first_pick_cost = 16;
// A store may have to read its target too.
constexpr double store_weight = 1.5;

// A tile with fewer elements or rows than these spends too much of its time between instructions. More rows
// than the most gain nothing.
constexpr int64_t enough_tile_elements = 256;
constexpr int64_t fewest_tile_rows = 2;
constexpr int64_t most_tile_rows = 16;

double cost_as_columns(const ir::Access& access, size_t iterator, int64_t extent) {
  const auto gathers = [&](const ir::Subscript& subscript) {
    return !subscript.index.lookups.empty() && ir::depends_on(subscript.index, iterator);
  };
  if (std::ranges::any_of(access.subscripts, gathers)) {
    if (!has_one_plain_lookup(access)) return gather_cost;
    return std::min(gather_cost, pick_cost + first_pick_cost / static_cast<double>(extent));
  }

  const double vectors_an_element = 1.0 / static_cast<double>(std::min(extent, assumed_lanes));
  const int64_t stride = runtime::affine_address(access).scale(iterator);
  const bool moves_whole_vectors = stride == 0 || stride == 1;
  return moves_whole_vectors ? whole_vector_cost * vectors_an_element : 1 + vectors_an_element;
}

// Padding that involves both iterators would cut a tile along a diagonal.
bool are_tied_by_padding(const TileProgram& program, size_t first, size_t second) {
  return std::ranges::any_of(program.padding, [&](const ir::Subscript& subscript) {
    return subscript.index.scale(first) != 0 && subscript.index.scale(second) != 0;
  });
}

}  // namespace

bool has_one_plain_lookup(const ir::Access& access) {
  if (access.subscripts.size() != 2) return false;
  const ir::Index& last = access.subscripts.back().index;
  if (last.lookups.size() != 1) return false;
  const ir::Access& ids = last.lookups[0].source;
  const ir::Index plain{.lookups = {{.scale = 1, .source = ids, .reads_i64 = last.lookups[0].reads_i64}}};
  return ids.subscripts.size() == 1 && last == plain;
}

size_t choose_column_iterator(const std::vector<ir::Assignment>& assignments) {
  const ir::Extents& space = assignments.front().space;
  std::vector<double> costs(space.size());
  const auto weigh = [&](const ir::Access& access, double weight) {
    for (size_t i = 0; i < space.size(); ++i) costs[i] += weight * cost_as_columns(access, i, space[i]);
  };
  for (const ir::Assignment& assignment : assignments) {
    weigh(assignment.target, store_weight);
    ir::iter(assignment.value, [&](const ir::Expr& expr) {
      if (expr.is_load()) weigh(expr.access, 1);
    });
  }
  size_t best = 0;
  for (size_t i = 1; i < costs.size(); ++i) {
    if (costs[i] <= costs[best]) best = i;
  }
  return best;
}

size_t choose_row_iterator(const TileProgram& program) {
  const size_t columns = program.column_iterator;
  const int64_t rows_to_fill = enough_tile_elements / program.space[columns];
  const int64_t wanted_rows = std::clamp(rows_to_fill, fewest_tile_rows, most_tile_rows);
  const auto useful_rows = [&](size_t iterator) { return std::min(program.space[iterator], wanted_rows); };

  size_t best = program.space.size() - 1;  // The added iterator of extent 1, which always will do.
  for (size_t i = best; i-- > 0;) {
    if (i == columns || are_tied_by_padding(program, i, columns)) continue;
    if (useful_rows(i) > useful_rows(best)) best = i;
  }
  return best;
}

}  // namespace graft::cpu
