// Finds batched matmuls by their projections, whichever operator wrote them, and gives them the form that
// ir/matmul.h reads. A matrix that a library cannot use as it lies goes through a dense temporary.
//
//   y[b, t, o] =+ w[o, i] * x[b, t, i]      =>      y[m, n] =+ x[m, k] * w[n, k]      (m runs over b and t)
//
//   y[m, n] =+ x[2 * m, 2 * k] * w[n, k]    =>      x.packed[m, k] = x[2 * m, 2 * k]
//                                                   y[m, n] =+ x.packed[m, k] * w[n, k]
//
// A vector times a large frozen weight is a matmul of one row. Other products with a vector stay vector code,
// where they can fuse.
//
// Needs: reads that are separate from writes. Only passes that know the form may change a matmul afterwards.

#include <optional>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/compile/products/matmul_draft.h"
#include "framework/ir/assignment.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

void append_matmul(MatmulDraft draft, Nodes& nodes, Code& out) {
  using Operand = MatmulDraft::Operand;
  for (const Operand factor : {Operand::a, Operand::b}) {
    if (!draft.is_direct(factor)) out.emplace_back(draft.pack_factor(factor, nodes));
  }
  std::optional<Assignment> unpack;
  if (!draft.is_direct(Operand::c)) unpack = draft.pack_result(nodes);

  Assignment matmul = std::move(draft).finish(nodes);
  // A reset clears the whole node, but a library only what it writes.
  if (matmul.reset && !covers_target(matmul, nodes)) {
    out.emplace_back(reset_as_fill(matmul, nodes));
    matmul.reset = false;
  }
  out.emplace_back(std::move(matmul));
  if (unpack) out.emplace_back(std::move(*unpack));
}

}  // namespace

void recognise_matmuls(Program& program) {
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (std::optional<MatmulDraft> draft = MatmulDraft::of(assignment, program.nodes)) {
      append_matmul(std::move(*draft), program.nodes, out);
    } else {
      out.emplace_back(std::move(assignment));
    }
  });
}

}  // namespace graft::compile
