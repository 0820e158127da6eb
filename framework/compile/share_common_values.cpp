// Turns a statement that computes a value again into a copy of it, which `propagate_copies` then reads
// through. This is value numbering, within each run of assignments.
//
//   a = exp(x);  b = exp(x);  c = a + 1;  d = b + 1      =>      a = exp(x);  b = a;  c = a + 1;  d = c
//
// Needs: flat code.

#include <bit>
#include <string>
#include <unordered_map>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/versions.h"

namespace graft::compile {
namespace {

using namespace ir;

// A value goes by the version of the node that held it first.
struct KnownValues {
  struct Computed {
    Version value;
    NodeId holder = NodeId::none;  // It may have been overwritten since.
  };

  Versions versions;
  // For each write that gave a node a known value again, that value.
  std::unordered_map<int64_t, Version> repeated;
  std::unordered_map<std::string, Computed> by_formula;

  Version value_of(NodeId node) const {
    const Version version = versions.current(node);
    const auto found = repeated.find(version.write);
    return found == repeated.end() ? version : found->second;
  }
};

// Seven bits a byte, and the eighth says that more follow. Most of a formula's numbers take one byte.
void append_number(std::string& bytes, uint64_t number) {
  constexpr uint64_t more = 128;
  for (; number >= more; number /= more) bytes.push_back(static_cast<char>(more + number % more));
  bytes.push_back(static_cast<char>(number));
}

// Bytes that are equal for two assignments only if they leave the same numbers in their targets.
std::string formula_of(const Assignment& assignment, const KnownValues& known, const Nodes& nodes) {
  std::string bytes;
  const auto put = [&](auto... numbers) { (append_number(bytes, static_cast<uint64_t>(numbers)), ...); };
  const auto put_expr = [&](const Expr& expr) {
    put(expr.op, expr.on_integers, std::bit_cast<int64_t>(expr.number), expr.indices.size());
    put(expr.is_i64, expr.integer);
  };
  const auto put_access = [&](const Access& access) {
    const Version value = &access == &assignment.target ? Version{} : known.value_of(access.node);
    put(value.node, value.write, access.subscripts.size());
  };
  const auto put_subscript = [&](const Subscript& subscript) { put(subscript.extent, subscript.stride); };
  const auto put_index = [&](const Index& index) {
    put(index.offset, index.lookups.size());
    for (size_t i = 0; i < assignment.space.size(); ++i) put(index.scale(i));
    for (const Lookup& lookup : index.lookups) put(lookup.scale);
  };

  const Node& target = nodes[assignment.target.node];
  put(assignment.accumulator, target.type, target.elements(), assignment.space.size());
  for (const int64_t extent : assignment.space) put(extent);
  iter(assignment, Match{put_expr, put_access, put_subscript, put_index});
  return bytes;
}

class ShareCommonValues : public ForwardTransform<ShareCommonValues, KnownValues> {
 public:
  explicit ShareCommonValues(const Nodes& nodes) : nodes_(nodes) {}

  void assignment(Assignment assignment, KnownValues& known, Code& out) const {
    if (overwrites_target(assignment, nodes_)) {
      share(assignment, known);
    } else {
      known.versions.note_write(assignment.target.node);
    }
    out.emplace_back(std::move(assignment));
  }

 private:
  void share(Assignment& assignment, KnownValues& known) const {
    const NodeId node = assignment.target.node;
    const auto [entry, is_new] = known.by_formula.try_emplace(formula_of(assignment, known, nodes_));
    KnownValues::Computed& earlier = entry->second;
    if (is_new) {
      earlier = {.value = known.versions.note_write(node), .holder = node};
      return;
    }

    const bool is_held_elsewhere = earlier.holder != node && known.value_of(earlier.holder) == earlier.value;
    const bool costs_more_than_a_copy = !assignment.value.args.empty() || assignment.reset;
    if (!is_held_elsewhere) {
      earlier.holder = node;
    } else if (costs_more_than_a_copy) {
      assignment = copy(nodes_, node, earlier.holder, assignment.where);
    }
    const Version written = known.versions.note_write(node);
    known.repeated.emplace(written.write, earlier.value);
  }

  const Nodes& nodes_;
};

}  // namespace

void share_common_values(Program& program) { ShareCommonValues(program.nodes).run(program.code); }

}  // namespace graft::compile
