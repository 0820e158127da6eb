// Reads through copies and constants: reshapes, permutations, slices, and gradients that only pass on. The
// copies themselves stay, for `remove_dead_code`.
//
//   t[i] = x[4 + i];  c = 2;  y[i] = c * t[i]      =>      ...;  y[i] = 2 * x[4 + i]
//   g = a;  g += b                                 =>      ...;  g = a + b
//
// Needs: flat code, in which reads are separate from writes. It keeps them so.

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "framework/compile/copy_view.h"
#include "framework/compile/passes.h"
#include "framework/compile/products/matmul_draft.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/versions.h"

namespace graft::compile {
namespace {

using namespace ir;

class KnownCopies {
 public:
  // Null unless the node was written as a copy, and neither it nor its source has changed since.
  const CopyView* find(NodeId node) const {
    const auto found = copies_.find(node);
    if (found == copies_.end() || !versions_.are_current(found->second.versions)) return nullptr;
    return &found->second.view;
  }

  void note(const Assignment& assignment, const Nodes& nodes) {
    const NodeId node = assignment.target.node;
    versions_.note_write(node);
    if (std::optional<CopyView> view = CopyView::of(assignment, nodes))
      copies_.insert_or_assign(node,
                               Copy{.view = std::move(*view), .versions = versions_.current(assignment)});
  }

 private:
  struct Copy {
    CopyView view;
    std::vector<Version> versions;
  };

  std::unordered_map<NodeId, Copy> copies_;
  Versions versions_;
};

// `x += e` becomes `x = x + e`, so that x is a load that can be read through.
void load_target_explicitly(Assignment& assignment, const Nodes& nodes) {
  if (assignment.accumulator == Accumulator::set || assignment.reset) return;
  if (!holds_floats(nodes[assignment.target.node].type)) return;
  if (!is_injective(assignment.target, assignment.space) || !covers_target(assignment, nodes)) return;
  const Op join = accumulator_info(assignment.accumulator).op;
  assignment.value = call(join, load(assignment.target), std::move(assignment.value));
  assignment.accumulator = Accumulator::set;
}

// This changes no subscript, so it serves indices and convolutions too.
void read_through_aliases(Assignment& assignment, const KnownCopies& copies, const Nodes& nodes) {
  map(assignment, [&](Access& access) {
    if (&access == &assignment.target) return;
    const CopyView* copy = copies.find(access.node);
    if (copy == nullptr || !copy->is_alias(nodes)) return;
    const NodeId source = copy->source().access.node;
    if (source != assignment.target.node) access.node = source;
  });
}

// A matmul must not come to need packing. Other code would pay for a transposed read each time, unless it is
// only a copy itself.
bool is_no_slower(const Assignment& changed, const Assignment& before, const CopyView& copy,
                  const Nodes& nodes) {
  if (is_direct_matmul(before, nodes)) return is_direct_matmul(changed, nodes);
  const bool is_copy = changed.value.is_load() && changed.accumulator == Accumulator::set;
  return is_copy || !copy.transposes();
}

// `which` counts the assignment's loads.
void read_through_view(Assignment& assignment, size_t which, const KnownCopies& copies, const Nodes& nodes) {
  Expr& read = *loads_in(assignment.value)[which];
  const CopyView* copy = copies.find(read.access.node);
  if (copy == nullptr || has_padding(read, assignment.space) || has_lookups(read)) return;
  if (copy->source().is_constant()) {
    read = copy->source();
    return;
  }
  if (reads(copy->definition(), assignment.target.node)) return;

  Assignment changed = assignment;
  if (!copy->read_source(changed, *loads_in(changed.value)[which])) return;
  if (is_no_slower(changed, assignment, *copy, nodes)) assignment = std::move(changed);
}

void read_through_views(Assignment& assignment, const KnownCopies& copies, const Nodes& nodes) {
  if (!any_part(assignment.value, [&](const NodeId& node) { return copies.find(node) != nullptr; })) return;
  // From the last, since a load that becomes a constant renumbers those after it.
  for (size_t count = loads_in(assignment.value).size(); count > 0; --count)
    read_through_view(assignment, count - 1, copies, nodes);
}

class PropagateCopies : public ForwardTransform<PropagateCopies, KnownCopies> {
 public:
  explicit PropagateCopies(const Nodes& nodes) : nodes_(nodes) {}

  void assignment(Assignment assignment, KnownCopies& copies, Code& out) const {
    if (copies.find(assignment.target.node) != nullptr) load_target_explicitly(assignment, nodes_);
    read_through_aliases(assignment, copies, nodes_);
    if (assignment.engine == Engine::vector) {
      read_through_views(assignment, copies, nodes_);
      fold_constants(assignment, nodes_);
    }
    copies.note(assignment, nodes_);
    out.emplace_back(std::move(assignment));
  }

 private:
  const Nodes& nodes_;
};

}  // namespace

void propagate_copies(Program& program) { PropagateCopies(program.nodes).run(program.code); }

}  // namespace graft::compile
