#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

// A bucket is closed once it is this large: enough to hide a network's latency, and little to wait for.
constexpr int64_t full_bucket_bytes = 1 << 20;

struct AllReduce {
  NodeId source = NodeId::none;
  NodeId target = NodeId::none;
  Where where;
  size_t statements = 0;
};

// Whether the assignment adds the whole of this replica's row of the merge buffer to the whole of its target.
bool adds_row(const Assignment& sum, NodeId buffer, int64_t replica, const Nodes& nodes) {
  const Node& target = nodes[sum.target.node];
  if (sum.accumulator != Accumulator::add || sum.reset != (replica == 0) || sum.value.op != Op::load ||
      sum.value.access.node != buffer || target.type != ElementType::f32 ||
      target.elements() != nodes[buffer].dims[1] || !covers_target(sum, nodes) || !writes_each_point(sum))
    return false;
  const Index read = address(sum.value.access);
  const Index written = address(sum.target);
  for (size_t i = 0; i < sum.space.size(); ++i) {
    if (sum.space[i] > 1 && read.scale(i) != written.scale(i)) return false;
  }
  return read.lookups.empty() && written.lookups.empty() &&
         read.offset == written.offset + replica * target.elements();
}

// As it is recorded: a gather, and then a statement for each replica. Nothing else reads that merge buffer.
std::optional<AllReduce> all_reduce_at(std::span<const Statement> code, const Nodes& nodes) {
  const auto* gather = code.empty() ? nullptr : code[0].as<Exchange>();
  if (gather == nullptr || nodes[gather->source].type != ElementType::f32) return std::nullopt;
  const int64_t replicas = nodes[gather->buffer].dims[0];
  if (replicas < 2 || std::ssize(code) <= replicas) return std::nullopt;
  AllReduce found{.source = gather->source, .statements = static_cast<size_t>(1 + replicas)};
  for (int64_t replica = 0; replica < replicas; ++replica) {
    const auto* sum = code[1 + replica].as<Assignment>();
    if (sum == nullptr || !adds_row(*sum, gather->buffer, replica, nodes)) return std::nullopt;
    found.target = sum->target.node;
    found.where = sum->where;
  }
  return found;
}

// The all-reduces at the start of the code that can run in any order.
std::vector<AllReduce> independent_all_reduces(std::span<const Statement> code, const Nodes& nodes) {
  std::vector<AllReduce> group;
  std::set<NodeId> targets;
  while (const auto next = all_reduce_at(code, nodes)) {
    if (targets.contains(next->source) || !targets.insert(next->target).second) break;
    group.push_back(*next);
    code = code.subspan(next->statements);
  }
  return group;
}

void sort_by_readiness(std::vector<AllReduce>& group, const Code& before) {
  std::unordered_map<NodeId, size_t> last_write;
  size_t position = 0;
  iter(before, [&](const Assignment& assignment) { last_write[assignment.target.node] = ++position; });
  std::ranges::stable_sort(group, {}, [&](const AllReduce& each) { return last_write[each.source]; });
}

// Appends the code that starts the bucket's sum to `starts`, and that which delivers it to `finishes`.
void add_bucket(std::span<const AllReduce> members, int64_t elements, Nodes& nodes, Code& starts,
                Code& finishes) {
  const NodeId bucket = add_temporary(nodes, members[0].source, ".bucket", {elements});
  finishes.emplace_back(Exchange{bucket, bucket, Exchange::Kind::finish_sum});
  Index position = Index::iterator(0);
  for (const AllReduce& member : members) {
    const Extents space{nodes[member.source].elements()};
    const Access part = access(bucket, {elements}, {position});
    starts.emplace_back(Assignment{
        .space = space, .target = part, .value = load(whole(member.source, space)), .where = member.where});
    finishes.emplace_back(Assignment{
        .space = space, .target = whole(member.target, space), .value = load(part), .where = member.where});
    position.offset += space[0];
  }
  starts.emplace_back(Exchange{bucket, bucket, Exchange::Kind::start_sum});
}

void add_buckets(std::span<const AllReduce> group, Nodes& nodes, Code& out) {
  Code finishes;
  while (!group.empty()) {
    size_t count = 0;
    int64_t elements = 0;
    while (count < group.size() && elements * size_of(ElementType::f32) < full_bucket_bytes)
      elements += nodes[group[count++].source].elements();
    add_bucket(group.first(count), elements, nodes, out, finishes);
    group = group.subspan(count);
  }
  std::ranges::move(finishes, std::back_inserter(out));
}

}  // namespace

void bucket_all_reduces(Program& program) {
  map(program.code, [&](Code& code) {
    Code out;
    for (size_t next = 0; next < code.size();) {
      std::vector<AllReduce> group = independent_all_reduces(std::span(code).subspan(next), program.nodes);
      if (group.empty()) {
        out.push_back(std::move(code[next++]));
        continue;
      }
      for (const AllReduce& each : group) next += each.statements;
      sort_by_readiness(group, out);
      add_buckets(group, program.nodes, out);
    }
    code = std::move(out);
  });
}

}  // namespace graft::compile
