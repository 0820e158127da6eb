// Transposes a weight once before a loop, so that each round reads it by rows, as is quickest from the cache.
//
//   for t:                                         w.transposed[k, n] = w[n, k]
//     y[m, n] =+ h[m, k] * w[n, k]       =>        for t:
//                                                    y[m, n] =+ h[m, k] * w.transposed[k, n]
//
// A weight that lies by rows already is copied in the same way if they do not start on cache lines.
//
// Needs: matmuls recognised. It takes loops at the top level that call nothing and do not write w.

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/ir/transform.h"
#include "framework/ir/uses.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A matmul with this many rows, such as a chunk of logits, packs its weight at little cost.
constexpr int64_t rows_that_repay_packing = 128;

// A second copy of such a weight takes much memory, and no cache holds it from one round to the next.
bool has_large_weight(const Matmul& matmul) {
  constexpr int64_t most_elements = int64_t{1} << 22;
  return matmul.b.elements() > most_elements;
}

// A large weight is narrow to save memory, and a copy would undo that.
bool pays_to_transpose(const Matmul& matmul, const Nodes& nodes) {
  if (!has_large_weight(matmul)) return true;
  return matmul.m.extent < rows_that_repay_packing && holds_full_floats(nodes[matmul.b.access.node].type);
}

// Where a weight's rows start within cache lines, each load takes two.
bool pays_to_align(const Matmul& matmul) {
  constexpr int64_t line_elements = 16;
  constexpr int64_t fewest_columns = 64;
  return matmul.b.row_stride % line_elements != 0 && matmul.n.extent >= fewest_columns &&
         matmul.m.extent <= rows_that_repay_packing && !has_large_weight(matmul);
}

// Up: the code that goes before the loop.
struct BeforeLoop {
  Code code;

  static BeforeLoop empty() { return {}; }
  static BeforeLoop empty_for_lazy() { return {}; }
  static BeforeLoop combine(BeforeLoop first, BeforeLoop second) {
    std::ranges::move(second.code, std::back_inserter(first.code));
    return first;
  }
};

// Runs on a loop's body. Down is the uses in that body.
class TransposeWeights : public Transform<TransposeWeights, Uses, Nothing, BeforeLoop> {
 public:
  explicit TransposeWeights(Nodes& nodes) : nodes_(nodes) {}

  BeforeLoop statement(Statement& statement, const Uses& in_loop, Nothing& acc) {
    auto* assignment = statement.as<Assignment>();
    if (assignment == nullptr) return over(statement, in_loop, acc);
    const std::optional<Matmul> matmul = as_matmul(*assignment);
    if (!matmul || matmul->is_batched() || matmul->scales) return {};
    if (matmul->m.extent == 1) return {};  // One row reads a weight as quickly either way round.
    const bool pays = matmul->b.is_transposed() ? pays_to_transpose(*matmul, nodes_) : pays_to_align(*matmul);
    if (!pays) return {};
    const Access& weight = matmul->b.access;
    if (has_lookups(weight) || in_loop.is_written(weight.node)) return {};

    const size_t k = matmul->k.iterator;
    const size_t n = matmul->n.iterator;
    const Extents dims{matmul->k.extent, cost::transposed_row_stride(matmul->n.extent)};
    const NodeId node =
        add_temporary(nodes_, weight.node, matmul->b.is_transposed() ? ".transposed" : ".aligned", dims);
    nodes_[node].type = ElementType::f32;  // Only these are read in place.
    const Access transposed = access(node, dims, {Index::iterator(k), Index::iterator(n)});
    Assignment transpose{
        .space = assignment->space, .target = transposed, .value = load(weight), .where = assignment->where};
    reorder_iterators(transpose, {k, n});
    matmul_operands(assignment->value).b = transposed;
    return {.code = {std::move(transpose)}};
  }

 private:
  Nodes& nodes_;
};

}  // namespace

void transpose_before_loops(Program& program) {
  Code out;
  for (Statement& statement : program.code) {
    auto* loop = statement.as<Loop>();
    if (loop != nullptr && cost::pays_to_transpose_before(*loop) && !contains<Call>(loop->body)) {
      BeforeLoop before = TransposeWeights(program.nodes).run(loop->body, Uses(loop->body));
      std::ranges::move(before.code, std::back_inserter(out));
    }
    out.push_back(std::move(statement));
  }
  program.code = std::move(out);
}

}  // namespace graft::scheduler
