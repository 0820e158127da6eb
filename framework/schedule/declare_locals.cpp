// Finds the temporaries that never leave a section, and makes them locals of their kernels. A local needs
// memory for just one slice, or none at all.
//
//   kernel:                              kernel, with the local h:
//     section of 8 rows:                   section of 8 rows:
//       h[b, i] = exp(x[b, i])      =>       h[b, i] = exp(x[b, i])
//       y[b] =+ h[b, i]                      y[b] =+ h[b, i]
//
// Needs: fused code, in which every assignment is in a section.

#include <set>
#include <unordered_set>

#include "framework/ir/assignment.h"
#include "framework/ir/rows.h"
#include "framework/ir/uses.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A node escapes the section unless the section overwrites it before any other use, slice by slice.
void add_escapes(const Section& section, const Nodes& nodes, std::unordered_set<NodeId>& escapes) {
  std::unordered_set<NodeId> written;
  iter(section, [&](const Assignment& assignment) {
    for_each_read(assignment, [&](const Access& read) {
      if (!written.contains(read.node)) escapes.insert(read.node);
    });
    const NodeId target = assignment.target.node;
    const bool is_sliced =
        section.rows == 1 || is_whole(row_window(assignment.target, assignment.space), nodes[target]);
    const bool is_made_here = written.contains(target) || overwrites_target(assignment, nodes);
    if (!is_sliced || !is_made_here) escapes.insert(target);
    written.insert(target);
  });
}

std::unordered_set<NodeId> find_escapes(const Program& program) {
  std::unordered_set<NodeId> escapes;
  const auto escape = [&](const NodeId& node) { escapes.insert(node); };
  iter(program.code, Match{[&](const Section& section) { add_escapes(section, program.nodes, escapes); },
                           [&](const Call& call) { iter(call, escape); },
                           [&](const Exchange& exchange) { iter(exchange, escape); },
                           [&](const When& when) { escape(when.condition); }});
  return escapes;
}

}  // namespace

void declare_locals(Program& program) {
  const std::unordered_set<NodeId> escapes = find_escapes(program);
  map(program.code, [&](Function& function) {
    if (!function.is_kernel) return;
    std::set<NodeId> locals;
    for (const Statement& section : function.body) {
      for_each_write(section, [&](NodeId node) {
        if (program.nodes[node].storage == Storage::temporary && !escapes.contains(node)) locals.insert(node);
      });
    }
    function.locals.assign(locals.begin(), locals.end());
  });
}

}  // namespace graft::scheduler
