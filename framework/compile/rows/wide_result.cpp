#include "framework/compile/rows/wide_result.h"

#include <cstddef>

#include "framework/ir/product.h"

namespace graft::compile {

using namespace ir;

std::optional<WideResult> as_wide_result(const Assignment& statement, const Nodes& nodes,
                                         const ChunkSizes& sizes) {
  const Node& result = nodes[statement.target.node];
  if (!statement.reset || result.storage != Storage::temporary || result.elements() <= sizes.elements)
    return {};
  const std::optional<Product> factors = as_product(statement, nodes);
  if (!factors || statement.engine != Engine::vector) return {};

  // The iterators that the result shares with each factor, and those that are summed.
  int64_t of_a = 1;
  int64_t of_b = 1;
  int64_t depth = 1;
  bool a_has_columns = false;
  for (size_t i = 0; i < statement.space.size(); ++i) {
    if (statement.space[i] == 1) continue;
    const bool in_a = depends_on(factors->a, i);
    const int64_t stride = stride_along(statement.target, i);
    if (stride != 0 && in_a == depends_on(factors->b, i)) return {};
    (stride == 0 ? depth : (in_a ? of_a : of_b)) *= statement.space[i];
    if (stride == 1) a_has_columns = in_a;
  }
  const WideResult found{.node = statement.target.node,
                         .rows = a_has_columns ? of_b : of_a,
                         .columns = a_has_columns ? of_a : of_b};
  const bool is_wide = sizes.is_wide(found.columns, depth);
  if (!is_wide || found.elements() != result.elements() || found.rows <= found.most_rows(sizes)) return {};
  return found;
}

}  // namespace graft::compile
