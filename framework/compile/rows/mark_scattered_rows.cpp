// A batch reaches few rows of an embedding table, so most of the table's gradient is zero. This pass marks
// the rows that a scatter reaches, and lets those that read the result ask the mark first. The back end then
// never fetches the other rows (cpu/vector/marked_rows.h). The node itself stays whole, for whoever else
// reads it.
//
//   g[id[n], k] =+ d[n, k]                    g[id[n], k] =+ d[n, k]
//   w[r, k] -= 0.1 * g[r, k]        =>        marks[id[n]] =+ 1
//                                             w[r, k] -= 0.1 * select(marks[r], g[r, k], 0)
//
// Needs: fills folded into the scatter, and matmuls recognised, whose operands must stay plain loads.

#include <map>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/marked_load.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// For each node that is zero but for its marked rows, the node of those marks.
using Marks = std::map<NodeId, NodeId>;

// Whether the access sees its node as the matrix that it is.
bool is_by_row_and_column(const Access& access, const Nodes& nodes) {
  const Extents& dims = nodes[access.node].dims;
  if (dims.size() != 2 || access.subscripts.size() != 2) return false;
  const Subscript& row = access.subscripts.front();
  const Subscript& column = access.subscripts.back();
  return row.extent == dims[0] && row.stride == dims[1] && column.extent == dims[1] && column.stride == 1;
}

bool scatters_into_large_table(const Assignment& assignment, const Nodes& nodes) {
  const Access& target = assignment.target;
  if (assignment.accumulator != Accumulator::add || !is_by_row_and_column(target, nodes)) return false;
  const Node& table = nodes[target.node];
  if (!holds_full_floats(table.type) || !is_worth_marking(table.dims[0], table.dims[1])) return false;
  const bool looks_up_rows = !target.subscripts.front().index.lookups.empty();
  const bool leaves_most_out = product(assignment.space) < table.elements();
  return looks_up_rows && leaves_most_out && !has_padding(assignment, assignment.space);
}

Access mark_of(const Access& element, NodeId marks) {
  Subscript row = element.subscripts.front();
  row.stride = 1;
  return {.node = marks, .subscripts = {std::move(row)}};
}

Assignment marking_of(Assignment scatter, NodeId marks) {
  scatter.target = mark_of(scatter.target, marks);
  scatter.value = constant(1);
  const auto picks_row = [&](size_t iterator) { return depends_on(scatter.target, iterator); };
  reorder_iterators(scatter, iterators_where(scatter, picks_row));
  return scatter;
}

class RowMarker {
 public:
  explicit RowMarker(Nodes& nodes) : nodes_(nodes) {}

  void rewrite(Code& code, Marks marks) {
    Code out;
    out.reserve(code.size());
    for (Statement& statement : code) {
      if (auto* assignment = statement.as<Assignment>()) {
        rewrite_assignment(std::move(*assignment), marks, out);
      } else {
        rewrite_body(statement, marks);
        out.push_back(std::move(statement));
      }
    }
    code = std::move(out);
  }

 private:
  void rewrite_assignment(Assignment assignment, Marks& marks, Code& out) {
    ask_marks_first(assignment, marks);
    const NodeId table = assignment.target.node;
    const bool was_zero_elsewhere = assignment.reset || marks.contains(table);
    if (!was_zero_elsewhere || !scatters_into_large_table(assignment, nodes_)) {
      marks.erase(table);
      out.emplace_back(std::move(assignment));
      return;
    }
    if (assignment.reset) marks[table] = add_temporary(nodes_, table, ".marks", {nodes_[table].dims[0]});
    Assignment marking = marking_of(assignment, marks[table]);
    out.emplace_back(std::move(assignment));
    out.emplace_back(std::move(marking));
  }

  // Only for an assignment that goes through the whole table, in order.
  void ask_marks_first(Assignment& assignment, const Marks& marks) const {
    if (marks.empty() || assignment.engine != Engine::vector) return;
    for (Expr* each : loads_in(assignment.value)) {
      const NodeId table = each->access.node;
      if (!marks.contains(table) || table == assignment.target.node) continue;
      const Extents& dims = nodes_[table].dims;
      if (assignment.space != dims || each->access != whole(table, dims)) continue;
      *each = marked_load(mark_of(each->access, marks.at(table)), each->access);
    }
  }

  // A condition's body starts with what is known before it. A loop's may follow itself.
  void rewrite_body(Statement& statement, Marks& marks) {
    if (auto* when = statement.as<When>()) rewrite(when->body, marks);
    if (auto* loop = statement.as<Loop>()) rewrite(loop->body, {});
    if (marks.empty()) return;
    if (contains<Call>(statement)) marks.clear();
    for_each_write(statement, [&](NodeId written) { marks.erase(written); });
  }

  Nodes& nodes_;
};

}  // namespace

void mark_scattered_rows(Program& program) {
  const auto starts_marks = [&](const Assignment& assignment) {
    return assignment.reset && scatters_into_large_table(assignment, program.nodes);
  };
  if (!any_part(program.code, starts_marks)) return;
  RowMarker(program.nodes).rewrite(program.code, {});
  remove_dead_code(program);  // The marks that nothing asks.
}

}  // namespace graft::compile
