// Computes values again where backprop reads them, so that they need no memory in between.
//
//   h =+ w * x                       h =+ w * x
//   a = gelu(h)                      a = gelu(h)                 a dies here
//   ...                       =>     ...
//   v.grad =+ y.grad * a             a.again = gelu(h)
//                                    v.grad =+ y.grad * a.again
//
// A copy has the original's statements, and they read what the original's read. So it draws the same random
// numbers. It writes only new temporaries, so no state is updated twice.
//
// Needs: the blocks that `embed` makes. A copy goes into the block of its first reader, which keeps the fuser
// from moving it back to where its operands were made.

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "framework/ir/quantise.h"
#include "framework/ir/uses.h"
#include "framework/schedule/choose_recomputed.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/repeatable.h"
#include "framework/schedule/waiting_values.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Makes the statements that compute the copies, each once.
class CopyWriter {
 public:
  CopyWriter(const Code& code, const Uses& uses, const Recomputed& chosen, Nodes& nodes)
      : code_(code), uses_(uses), chosen_(chosen), nodes_(nodes) {}

  // Lets the statement read copies, and appends to `out` the code for those that are not there yet.
  void read_copies(Statement& statement, Code& out) {
    map(statement, [&](NodeId& node) {
      if (is_chosen(node)) node = copy_of(node, out);
    });
  }

 private:
  bool is_chosen(NodeId node) const {
    return static_cast<size_t>(node) < chosen_.nodes.size() && chosen_.nodes[node];
  }

  NodeId add_copy(NodeId node) { return add_temporary(nodes_, node, ".again", nodes_[node].dims); }

  NodeId copy_of(NodeId node, Code& out) {
    if (const auto known = copies_.find(node); known != copies_.end()) return known->second;
    const NodeId copy = add_copy(node);
    copies_[node] = copy;
    for (const size_t position : writers_of(node, uses_)) {
      Statement again = code_[position];
      rename_targets(again, node, copy);
      read_copies(again, out);
      out.push_back(std::move(again));
    }
    return copy;
  }

  // A section writes other nodes beside the one that is wanted. Nothing else reads their copies.
  void rename_targets(Statement& statement, NodeId wanted, NodeId copy) {
    std::map<NodeId, NodeId> renamed{{wanted, copy}};
    for_each_write(statement, [&](NodeId written) {
      if (!renamed.contains(written)) renamed[written] = add_copy(written);
    });
    map(statement, [&](NodeId& node) {
      if (renamed.contains(node)) node = renamed[node];
    });
  }

  const Code& code_;
  const Uses& uses_;
  const Recomputed& chosen_;
  Nodes& nodes_;
  std::map<NodeId, NodeId> copies_;
};

// What a statement of the code was before the blocks were opened.
struct Unit {
  std::string name;
  size_t statements = 1;
};

std::vector<Unit> open_blocks(Code& code) {
  std::vector<Unit> units;
  for (Statement& statement : std::exchange(code, {})) {
    auto* const block = statement.as<Block>();
    if (block == nullptr) {
      units.push_back({.name = "again"});
      code.push_back(std::move(statement));
    } else {
      units.push_back({.name = std::move(block->name), .statements = block->body.size()});
      std::ranges::move(block->body, std::back_inserter(code));
    }
  }
  return units;
}

// A weight's quantisation must stay outside all kernels until `place_quantised_weights`.
bool can_fuse(const Statement& statement, const Nodes& nodes) {
  const auto* section = statement.as<Section>();
  if (section == nullptr) return statement.as<Assignment>() != nullptr;
  if (!is_quantisation(section->body)) return false;
  return nodes[as_quantisation(section->body).values.node].storage != Storage::derived;
}

// Statements that can fuse and follow each other make a block. Any other stands alone.
void append_as_blocks(Code statements, const std::string& name, const Nodes& nodes, Code& out) {
  bool is_in_block = false;
  for (Statement& statement : statements) {
    const bool fuses = can_fuse(statement, nodes);
    if (fuses && !is_in_block) out.emplace_back(Block{.name = name});
    is_in_block = fuses;
    Code& place = is_in_block ? out.back().as<Block>()->body : out;
    place.push_back(std::move(statement));
  }
}

}  // namespace

void recompute(Program& program, const Options& options) {
  if (options.bytes_to_save == 0 && !may_be_worth_shrinking(program.nodes, options)) return;
  const std::vector<Unit> units = open_blocks(program.code);
  Code code = std::exchange(program.code, {});
  const Uses uses(code);
  const Recomputed chosen = choose_recomputed(code, uses, program.nodes, options);

  CopyWriter writer(code, uses, chosen, program.nodes);
  std::vector<Code> copies_before(code.size());
  for (size_t position = chosen.turn + 1; position < code.size(); ++position)
    writer.read_copies(code[position], copies_before[position]);

  size_t position = 0;
  for (const Unit& unit : units) {
    Code statements;
    for (const size_t end = position + unit.statements; position < end; ++position) {
      std::ranges::move(copies_before[position], std::back_inserter(statements));
      statements.push_back(std::move(code[position]));
    }
    append_as_blocks(std::move(statements), unit.name, program.nodes, program.code);
  }
}

}  // namespace graft::scheduler
