// Turns neighbouring all-reduces into sums of buckets, so that a few long messages replace many short ones.
//
//   g =+ merge(g)      =>      bucket[0..m) = g;  bucket[m..m+n) = h
//   h =+ merge(h)              start_sum(bucket);  finish_sum(bucket)
//                              g = bucket[0..m);  h = bucket[m..m+n)
//
// Buckets are filled in the order in which their sources are ready, so that `start_sums_early` can send the
// first while backprop computes the rest.
//
// Needs: flat code that no pass has yet changed by its sizes. Replicas may have other batch sizes, and must
// all get the same buckets.

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/versions.h"

namespace graft::compile {
namespace {

using namespace ir;

// A bucket is closed once it is this large: enough to hide a network's latency, and little to wait for.
// It is the same on every machine, as all replicas must make the same buckets.
constexpr int64_t full_bucket_bytes = 1 << 20;

struct AllReduce {
  NodeId source = NodeId::none;
  NodeId target = NodeId::none;
  Where where;
  // How many statements it was written as.
  size_t statements = 0;
};

// Whether the assignment adds the whole of this replica's row of the merge buffer to the whole of its target.
// The first replica's resets the target.
bool adds_row(const Assignment& sum, NodeId buffer, int64_t replica, const Nodes& nodes) {
  if (sum.accumulator != Accumulator::add || sum.reset != (replica == 0)) return false;
  if (!sum.value.is_load() || sum.value.access.node != buffer) return false;
  const Node& target = nodes[sum.target.node];
  const int64_t row_length = nodes[buffer].dims[1];
  if (!holds_full_floats(target.type) || target.elements() != row_length) return false;
  if (!covers_target(sum, nodes) || !writes_each_point(sum)) return false;

  const Index read = address(sum.value.access);
  const Index written = address(sum.target);
  if (!read.lookups.empty() || !written.lookups.empty()) return false;
  for (size_t i = 0; i < sum.space.size(); ++i) {
    if (sum.space[i] > 1 && read.scale(i) != written.scale(i)) return false;
  }
  return read.offset == written.offset + replica * row_length;
}

// An all-reduce is recorded as a gather into a merge buffer of [replicas, elements], which nothing else
// reads, and then one statement for each replica.
std::optional<AllReduce> all_reduce_at_start(std::span<const Statement> code, const Nodes& nodes) {
  const auto* gather = code.empty() ? nullptr : code.front().as<Exchange>();
  if (gather == nullptr || !holds_full_floats(nodes[gather->source].type)) return std::nullopt;
  const std::span<const Statement> sums = code.subspan(1);
  const int64_t replicas = nodes[gather->buffer].dims[0];
  if (replicas < 2 || std::ssize(sums) < replicas) return std::nullopt;

  AllReduce found{.source = gather->source, .statements = static_cast<size_t>(1 + replicas)};
  for (int64_t replica = 0; replica < replicas; ++replica) {
    const auto* sum = sums[replica].as<Assignment>();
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
  while (const auto next = all_reduce_at_start(code, nodes)) {
    if (targets.contains(next->source) || targets.contains(next->target)) break;
    targets.insert(next->target);
    group.push_back(*next);
    code = code.subspan(next->statements);
  }
  return group;
}

// Appends the code that starts the bucket's sum to `starts`, and that which delivers it to `finishes`.
void add_bucket(std::span<const AllReduce> members, Nodes& nodes, Code& starts, Code& finishes) {
  int64_t elements = 0;
  for (const AllReduce& member : members) elements += nodes[member.source].elements();
  const NodeId bucket = add_temporary(nodes, members.front().source, ".bucket", {elements});

  finishes.emplace_back(Exchange{.source = bucket, .buffer = bucket, .kind = Exchange::Kind::finish_sum});
  Index position = Index::iterator(0);
  for (const AllReduce& member : members) {
    const Extents space{nodes[member.source].elements()};
    const Access source = whole(member.source, space);
    const Access part = access(bucket, {elements}, {position});
    const Access target = whole(member.target, space);
    starts.emplace_back(
        Assignment{.space = space, .target = part, .value = load(source), .where = member.where});
    finishes.emplace_back(
        Assignment{.space = space, .target = target, .value = load(part), .where = member.where});
    position.offset += product(space);
  }
  starts.emplace_back(Exchange{.source = bucket, .buffer = bucket, .kind = Exchange::Kind::start_sum});
}

// All sums start before the first is waited for.
void add_buckets(std::span<const AllReduce> group, Nodes& nodes, Code& out) {
  Code finishes;
  while (!group.empty()) {
    size_t members = 0;
    for (int64_t bytes = 0; members < group.size() && bytes < full_bucket_bytes; ++members)
      bytes += nodes[group[members].source].bytes();
    add_bucket(group.first(members), nodes, out, finishes);
    group = group.subspan(members);
  }
  std::ranges::move(finishes, std::back_inserter(out));
}

Code with_buckets(std::span<Statement> rest, Nodes& nodes) {
  Code out;
  Versions versions;
  size_t noted = 0;  // `versions` has seen this much of `out`.
  while (!rest.empty()) {
    std::vector<AllReduce> group = independent_all_reduces(rest, nodes);
    if (group.empty()) {
      out.push_back(std::move(rest.front()));
      rest = rest.subspan(1);
      continue;
    }
    for (const AllReduce& each : group) rest = rest.subspan(each.statements);
    for (; noted < out.size(); ++noted) versions.note_writes(out[noted]);
    const auto when_ready = [&](const AllReduce& each) { return versions.current(each.source).write; };
    std::ranges::stable_sort(group, {}, when_ready);
    add_buckets(group, nodes, out);
  }
  return out;
}

}  // namespace

void bucket_all_reduces(Program& program) {
  if (!contains<Exchange>(program.code)) return;
  map(program.code, [&](Code& code) { code = with_buckets(code, program.nodes); });
}

}  // namespace graft::compile
