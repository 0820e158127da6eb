// Computes only the rows that are read. A slice or a gather moves back through all that works row by row, as
// far as the first value of which something needs every row.
//
//   h[r, o] =+ x[r, i] * w[o, i]               x.rows[j, i] = x[ids[j], i]
//   a[r, o] = tanh(h[r, o])            =>      h.rows[j, o] =+ x.rows[j, i] * w[o, i]
//   y[j, o] = a[ids[j], o]                     a.rows[j, o] = tanh(h.rows[j, o])
//                                              y[j, o] = a.rows[j, o]
//
// Needs: flat code without dead statements, and `skip_zero_rows`, since backprop would read every row. It
// leaves loops, conditions and functions alone.

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/compile/rows/compute_first.h"
#include "framework/compile/rows/selection.h"
#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// The temporaries of which all reads pick the same rows. Most programs have none, and are done with this.
std::map<NodeId, Selecting> find_partly_read(const Program& program) {
  const Nodes& nodes = program.nodes;
  PerNode<bool> is_ruled_out(nodes.size(), false);
  std::map<NodeId, Selecting> first_reads;
  iter(program.code, [&](const Assignment& reader) {
    for_each_read(reader, [&](const Access& read) {
      if (nodes[read.node].storage != Storage::temporary || is_ruled_out[read.node]) return;
      const std::optional<Selecting> picked = as_selecting(read, reader.space, nodes);
      is_ruled_out[read.node] =
          !picked || !picked->picks_the_same_as(first_reads.try_emplace(read.node, *picked).first->second);
    });
  });
  std::erase_if(first_reads, [&](const auto& each) { return is_ruled_out[each.first]; });
  return first_reads;
}

class UnreadRows {
 public:
  explicit UnreadRows(Program& program) : code_(program.code), nodes_(program.nodes), uses_(program.code) {}

  void run(std::vector<NodeId> candidates) {
    while (!candidates.empty()) {
      const NodeId node = candidates.back();
      candidates.pop_back();
      if (!done_.contains(node)) narrow(node, candidates);
    }
    if (!narrowed_writers_.empty()) copy_gathered_operands();
  }

 private:
  // By their positions in the code.
  using Statements = std::map<size_t, Assignment>;

  Assignment& at(size_t position) { return std::get<Assignment>(code_[position]); }
  bool is_at_top_level(const Use& use) const { return code_[use.position].as<Assignment>() != nullptr; }

  // Keeps only the rows of the node that are read, if it can. Then its operands become candidates.
  void narrow(NodeId node, std::vector<NodeId>& candidates) {
    const std::span<const Use> uses = uses_.of(node);
    if (nodes_[node].storage != Storage::temporary || uses.empty()) return;
    if (!std::ranges::all_of(uses, [&](const Use& use) { return is_at_top_level(use); })) return;
    const std::optional<Selecting> picked = rows_read(node);
    if (!picked || !is_steady(picked->rows, uses.front().position, uses.back().position)) return;
    std::optional<Statements> writers = narrowed_writers(node, *picked);
    if (!writers) return;

    for (auto& [position, writer] : *writers) {
      for_each_read(writer, [&](const Access& read) { candidates.push_back(read.node); });
      at(position) = std::move(writer);
      narrowed_writers_.insert(position);
    }
    const NodeId selected = add_resized(nodes_, node, picked->axis, picked->rows.count, ".rows");
    for (const Use& use : uses) move_accesses(at(use.position), node, selected);
    done_.insert(node);
    // The row numbers have gained readers of which `uses_` knows nothing.
    iter(picked->rows.position, [&](const NodeId& source) { done_.insert(source); });
  }

  // What all the statements that read the node, and do not write it, pick of it.
  std::optional<Selecting> rows_read(NodeId node) {
    std::optional<Selecting> first;
    for (const Use& use : uses_.of(node)) {
      const Assignment& reader = at(use.position);
      if (reader.engine != Engine::vector) return std::nullopt;  // A convolution keeps its form.
      if (reader.target.node != node && !picks_only(reader, node, first)) return std::nullopt;
    }
    return first;
  }

  // Whether the statement touches only those rows of the node. If there are none yet, it decides them.
  bool picks_only(const Assignment& statement, NodeId node, std::optional<Selecting>& rows) const {
    return !any_part(statement, [&](const Access& access) {
      if (access.node != node) return false;
      const std::optional<Selecting> picked = as_selecting(access, statement.space, nodes_);
      if (!rows) rows = picked;
      return !picked || !picked->picks_the_same_as(*rows);
    });
  }

  // Whether the numbers that say where the rows are stay the same from one statement to the other.
  bool is_steady(const Selection& rows, size_t first, size_t last) const {
    const auto may_change_them = [&](const Use& use) {
      return !is_at_top_level(use) || (use.writes && use.position >= first && use.position <= last);
    };
    return !any_part(rows.position, [&](const NodeId& source) {
      if (!uses_.names(source)) return true;  // This pass made it, and has not noted where it is written.
      return nodes_[source].storage != Storage::input &&
             std::ranges::any_of(uses_.of(source), may_change_them);
    });
  }

  std::optional<Statements> narrowed_writers(NodeId node, const Selecting& picked) {
    Statements writers;
    for (const Use& use : uses_.of(node)) {
      if (!use.writes) continue;
      Assignment writer = at(use.position);
      if (!prepare_to_select(writer, writer.target, picked.axis, picked.rows, nodes_)) return std::nullopt;
      select_rows(writer, picked.rows, [](NodeId /*node*/) { return false; });
      std::optional<Selecting> rows = picked;
      if (!picks_only(writer, node, rows)) return std::nullopt;
      writers.emplace(use.position, std::move(writer));
    }
    const auto checks_them = [&](const auto& writer) { return checks_range(writer.second, picked); };
    if (has_lookups(picked.rows.position) && std::ranges::none_of(writers, checks_them)) return std::nullopt;
    return writers;
  }

  // Whether a read of the statement will still report a row that is out of range.
  static bool checks_range(const Assignment& statement, const Selecting& picked) {
    return any_part(statement.value, [&](const Access& read) {
      if (read.node == statement.target.node || read.subscripts.empty()) return false;
      const Subscript& last = read.subscripts.back();
      return last.index == picked.rows.position && last.extent == picked.axis.extent;
    });
  }

  void move_accesses(Assignment& statement, NodeId node, NodeId selected) const {
    map(statement, [&](Access& access) {
      if (access.node != node) return;
      const Selecting picked = as_selecting(access, statement.space, nodes_).value();
      move_to_selected_rows(access, picked, selected, statement.space, nodes_);
    });
  }

  void copy_gathered_operands() {
    Code out;
    for (size_t position = 0; position < code_.size(); ++position) {
      if (narrowed_writers_.contains(position)) {
        append_with_dense_operands(std::move(at(position)), nodes_, out);
      } else {
        out.push_back(std::move(code_[position]));
      }
    }
    code_ = std::move(out);
  }

  Code& code_;
  Nodes& nodes_;
  // Statements change in place, so only the positions in it stay good.
  const Uses uses_;
  std::set<NodeId> done_;  // Those that must stay as they are now.
  std::set<size_t> narrowed_writers_;
};

}  // namespace

void skip_unread_rows(Program& program) {
  std::vector<NodeId> candidates;
  std::vector<NodeId> computed_numbers;
  for (const auto& [node, picked] : find_partly_read(program)) {
    candidates.push_back(node);
    iter(picked.rows.position, [&](const NodeId& source) {
      if (program.nodes[source].storage == Storage::temporary) computed_numbers.push_back(source);
    });
  }
  if (candidates.empty()) return;
  // A gather cannot move ahead of its row numbers.
  compute_first(computed_numbers, program);
  UnreadRows(program).run(std::move(candidates));
}

}  // namespace graft::compile
