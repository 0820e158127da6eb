// Prepares the targets of each attention for its tasks. Where few heads must keep many threads busy, each
// head's strips are dealt out to some parts, which add to copies of their own.
//
//   section:                                       section:
//     v.grad[k, w] += p[q, k] * g[q, w]     =>       v.grad.parts[0, k, w] =+ p[q, k] * g[q, w]
//                                                  v.grad[k, w] += v.grad.parts[part, k, w]
//
// As written, all terms go to copy 0. The stage gives each part's terms to its copy, which has the same sum.
// A reset that no one task can do for itself becomes a fill before the section.
//
// Needs: the sections that `gather_attention` makes.

#include <algorithm>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"
#include "framework/schedule/attention_cost.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Gives the statement that joins the copies.
Assignment add_to_copies(Assignment& sum, int64_t parts, Nodes& nodes) {
  // The join has the part as one more iterator, which comes first in the copies.
  Assignment join{.space = sum.space,
                  .target = sum.target,
                  .accumulator = Accumulator::add,
                  .reset = sum.reset,
                  .where = sum.where};
  const size_t part = join.space.size();
  join.space.push_back(parts);
  std::vector<size_t> kept = iterators_where(sum, [&](size_t i) { return depends_on(sum.target, i); });
  kept.insert(kept.begin(), part);
  join.value = load(add_dense_temporary(nodes, sum.target.node, ".parts", join.space, kept));

  sum.target = join.value.access;
  sum.target.subscripts.front().index = {};
  sum.reset = true;
  reorder_iterators(join, kept);
  return join;
}

void share_section(Section section, Nodes& nodes, const Machine& machine, Code& out) {
  const cost::AttentionCost cost(section.body);
  const Attention& form = cost.form();
  const int64_t parts = cost.parts(machine);
  Code joins;
  map(section.body, [&](Assignment& statement) {
    if (attention_step(statement) == AttentionStep::scores) return;
    const bool has_copies = parts > 1 && form.is_shared(statement.target);
    if (has_copies) joins.emplace_back(add_to_copies(statement, parts, nodes));
    const bool is_covered = has_copies || covers_target(statement, nodes);
    if (!statement.reset || (is_covered && form.has_one_owner(statement.target))) return;
    out.emplace_back(reset_as_fill(statement, nodes));
    statement.reset = false;
  });
  out.emplace_back(std::move(section));
  for (Statement& join : joins) out.push_back(std::move(join));
}

// Replaces each attention's section with what `rewrite(section, out)` appends.
template <class Rewrite>
void rewrite_attention(Program& program, const Rewrite& rewrite) {
  map(program.code, [rewrite](Code& code) {
    if (std::ranges::none_of(code, is_attention)) return;
    for (Statement& statement : std::exchange(code, {})) {
      if (is_attention(statement)) {
        rewrite(std::get<Section>(std::move(statement)), code);
      } else {
        code.push_back(std::move(statement));
      }
    }
  });
}

}  // namespace

void share_attention(Program& program, const Machine& machine) {
  rewrite_attention(program, [&](Section section, Code& out) {
    share_section(std::move(section), program.nodes, machine, out);
  });
}

void give_attention_kernels(Program& program) {
  rewrite_attention(program, [&](Section section, Code& out) {
    const NodeId name = program.nodes.add({.storage = Storage::function});
    Function kernel{.name = name, .is_kernel = true};
    kernel.body.emplace_back(std::move(section));
    out.emplace_back(std::move(kernel));
    out.emplace_back(Call{.callee = name});
  });
}

}  // namespace graft::scheduler
