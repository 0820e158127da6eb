#include "framework/schedule/describe_kernel.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"

namespace graft::scheduler {
namespace {

// "fc1[128,256]"
std::string name_with_dims(const ir::Nodes& nodes, ir::NodeId node) {
  const ir::Extents& dims = nodes[node].dims;
  if (dims.empty()) return name_of(nodes, node);
  return text(name_of(nodes, node), '[', join(dims, ","), ']');
}

StageInfo describe_stage(const runtime::StageSchedule& stage, const ir::Nodes& nodes) {
  const ir::Assignment& first = stage.nest.front();
  const bool quantises = first.engine == ir::Engine::quantise;
  const int64_t points = ir::product(quantises ? stage.nest.back().space : first.space);
  StageInfo info{.kind = "fused"};
  if (first.engine != ir::Engine::vector) {
    info.kind = to_string(first.engine);
    if (!quantises) info.flops = 2 * static_cast<double>(points);  // A multiplication and an addition.
  }

  const auto count_bytes = [&](ir::NodeId node) {
    const int64_t elements = std::min(nodes[node].elements(), points);
    info.bytes += static_cast<double>(elements * size_of(nodes[node].type));
  };
  // Left out are what stays in registers, and reads of what the stage has written itself.
  std::set<ir::NodeId> at_hand = stage.unstored;
  std::set<ir::NodeId> written = stage.unstored;
  for (const ir::Assignment& assignment : stage.nest) {
    for_each_read(assignment, [&](const ir::Access& read) {
      if (!at_hand.insert(read.node).second) return;
      info.reads.push_back(name_of(nodes, read.node));
      count_bytes(read.node);
    });
    const ir::NodeId target = assignment.target.node;
    at_hand.insert(target);
    if (!written.insert(target).second) continue;
    info.writes.push_back(name_with_dims(nodes, target));
    count_bytes(target);
  }
  return info;
}

std::vector<std::string> stored_names(const ir::Function& kernel, const ir::Nodes& nodes) {
  std::vector<std::string> names;
  std::set<ir::NodeId> skipped(kernel.locals.begin(), kernel.locals.end());
  ir::iter(kernel.body, [&](const ir::Assignment& assignment) {
    if (skipped.insert(assignment.target.node).second)
      names.push_back(name_of(nodes, assignment.target.node));
  });
  return names;
}

std::string reason_text(ir::Candidate::Reason reason) {
  using Reason = ir::Candidate::Reason;
  switch (reason) {
    case Reason::root:
      return "root";
    case Reason::shared:
      return "shared";
    case Reason::stored:
      return "stored";
    case Reason::library_call:
      return "library call";
    case Reason::reduction:
      return "reduction";
    case Reason::last:
      return "last";
  }
  throw InternalError("a candidate has no reason");
}

// Candidates with one head, such as the terms of a shared tensor's gradient, are listed as one.
std::vector<CandidateInfo> describe_candidates(const ir::Function& kernel, const ir::Nodes& nodes) {
  std::vector<CandidateInfo> candidates;
  std::map<ir::NodeId, size_t> position_of_head;
  std::set<std::pair<ir::NodeId, ir::NodeId>> listed;
  ir::iter(kernel.body, [&](const ir::Assignment& assignment) {
    const ir::NodeId head = assignment.candidate.head;
    if (head == ir::NodeId::none) return;  // The pass `embed` was left out.
    const auto [position, is_new] = position_of_head.try_emplace(head, candidates.size());
    if (is_new)
      candidates.push_back(
          {.head = name_of(nodes, head), .reason = reason_text(assignment.candidate.reason)});

    const ir::NodeId target = assignment.target.node;
    if (target == head || !listed.emplace(head, target).second) return;
    candidates[position->second].embeds.push_back(name_of(nodes, target));
  });
  return candidates;
}

}  // namespace

KernelInfo describe_kernel(const ir::Function& kernel, const runtime::KernelSchedule& schedule,
                           const ir::Nodes& nodes) {
  KernelInfo info;
  info.stores = stored_names(kernel, nodes);
  info.candidates = describe_candidates(kernel, nodes);
  info.threads = std::max(static_cast<int>(schedule.parts.size()), schedule.library_threads);
  for (const runtime::SectionSchedule& section : schedule.sections) {
    for (const runtime::StageSchedule& stage : section.stages)
      info.stages.push_back(describe_stage(stage, nodes));
  }
  return info;
}

}  // namespace graft::scheduler
