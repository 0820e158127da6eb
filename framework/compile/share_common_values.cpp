#include <bit>
#include <unordered_map>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/straight_runs.h"

namespace graft::compile {
namespace {

using namespace ir;

// Value numbering over one straight run of assignments: nodes that hold equal values have equal numbers.
class Numbering {
 public:
  explicit Numbering(const Nodes& nodes) : nodes_(nodes) {}

  void add(Assignment& assignment) {
    const NodeId node = assignment.target.node;
    if (!overwrites_target(assignment, nodes_)) {
      numbers_[node] = ++last_number_;
      return;
    }
    const auto [entry, is_new] = values_.try_emplace(key(assignment));
    Value& value = entry->second;
    if (is_new) value.number = ++last_number_;
    const bool is_trivial = assignment.value.args.empty() && !assignment.reset;
    if (is_new || number(value.holder) != value.number || value.holder == node) {
      value.holder = node;
    } else if (!is_trivial) {
      assignment = copy(nodes_, node, value.holder, assignment.where);
    }
    numbers_[node] = value.number;
  }

 private:
  struct Value {
    int64_t number = 0;
    NodeId holder = NodeId::none;
  };

  int64_t number(NodeId node) {
    const auto [entry, is_new] = numbers_.try_emplace(node);
    if (is_new) entry->second = ++last_number_;
    return entry->second;
  }

  std::string key(const Assignment& assignment) {
    std::string bytes;
    const auto put = [&](auto... numbers) {
      for (const int64_t each : {static_cast<int64_t>(numbers)...})
        bytes.append(reinterpret_cast<const char*>(&each), sizeof each);
    };
    const Node& target = nodes_[assignment.target.node];
    put(assignment.accumulator, target.type, target.elements(), assignment.space.size());
    for (const int64_t extent : assignment.space) put(extent);
    iter(assignment,
         Match{[&](const Expr& expr) {
                 put(expr.op, expr.on_integers, std::bit_cast<int64_t>(expr.number), expr.indices.size());
               },
               [&](const Access& access) {
                 put(&access == &assignment.target ? 0 : number(access.node), access.subscripts.size());
               },
               [&](const Subscript& subscript) { put(subscript.extent, subscript.stride); },
               [&](const Index& index) {
                 put(index.offset, index.lookups.size());
                 for (size_t i = 0; i < assignment.space.size(); ++i) put(index.scale(i));
                 for (const Lookup& lookup : index.lookups) put(lookup.scale);
               }});
    return bytes;
  }

  const Nodes& nodes_;
  std::unordered_map<NodeId, int64_t> numbers_;
  std::unordered_map<std::string, Value> values_;
  int64_t last_number_ = 0;
};

}  // namespace

void share_common_values(Program& program) { walk_straight_runs<Numbering>(program); }

}  // namespace graft::compile
