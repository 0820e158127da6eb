// Makes the fuser's candidates from the forward roots. An embedded value waits for its one consumer, and
// each root or shared value becomes a block with all that it embeds:
//
//   h = exp(x)      h is embedded            c: { c =+ x }
//   c =+ x                             =>    y: { h = exp(x);  y = h * c }
//   y = h * c       y is a root
//
// The fuser starts no part of a block before all that the block reads is there. So h lands in the kernel of
// y, and never reaches memory. In its old place it would have joined the kernel of c, which must end first.
//
// Needs: flat code, and each node's `standing`.

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/hazards.h"
#include "framework/ir/quantise.h"
#include "framework/ir/straight_runs.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Why the assignment heads a candidate of its own. Without a reason, it waits for its consumer.
std::optional<Candidate::Reason> reason_to_head(const Assignment& assignment, const Nodes& nodes) {
  using Reason = Candidate::Reason;
  const Node& target = nodes[assignment.target.node];
  if (const std::optional<QuantiseStep> step = quantise_step(assignment))
    return step == QuantiseStep::round ? std::optional(Reason::library_call) : std::nullopt;
  if (target.storage != Storage::temporary && target.storage != Storage::output) return Reason::stored;
  if (target.standing == Standing::root) return Reason::root;
  if (target.standing == Standing::shared) return Reason::shared;
  // The rest are embedded, but gain nothing by waiting.
  if (target.storage == Storage::output) return Reason::stored;
  if (assignment.engine != Engine::vector) return Reason::library_call;
  // Its result is smaller than its operands, which would stay in memory meanwhile.
  if (product(assignment.space) > target.elements()) return Reason::reduction;
  return std::nullopt;
}

// If the code ends with a quantisation, its statements become one section, which no later pass parts.
void join_quantisation(Code& code) {
  if (quantise_step(std::get<Assignment>(code.back())) != QuantiseStep::round) return;
  const auto first = code.end() - quantise_steps;
  Code steps(std::make_move_iterator(first), std::make_move_iterator(code.end()));
  code.erase(first, code.end());
  code.emplace_back(quantising_section(std::move(steps)));
}

// Regroups one straight run. Assignments go by their positions in it.
class Embedder {
 public:
  Embedder(Code& run, const Nodes& nodes)
      : run_(run), nodes_(nodes), must_follow_(run.size()), is_placed_(run.size()) {}

  void add_candidates(Code& out) {
    Hazards hazards;
    for (size_t i = 0; i < run_.size(); ++i) {
      must_follow_[i] = hazards.before(at(i));
      hazards.add(at(i), i);
      if (const auto reason = reason_to_head(at(i), nodes_)) out.emplace_back(take_candidate(i, *reason));
    }
    // These wait for a consumer beyond the run, and can wait no longer.
    for (size_t i = 0; i < run_.size(); ++i) {
      if (!is_placed_[i]) out.emplace_back(take_candidate(i, Candidate::Reason::last));
    }
  }

 private:
  Assignment& at(size_t position) { return std::get<Assignment>(run_[position]); }

  // The head, and all that still waits and must run before it.
  std::vector<size_t> take_members(size_t head) {
    std::vector<size_t> members{head};
    is_placed_[head] = true;
    // The list grows while it is walked.
    for (size_t next = 0; next < members.size(); ++next) {
      for (const size_t earlier : must_follow_[members[next]]) {
        if (!is_placed_[earlier]) members.push_back(earlier);
        is_placed_[earlier] = true;
      }
    }
    std::ranges::sort(members);
    return members;
  }

  Block take_candidate(size_t head, Candidate::Reason reason) {
    const Candidate candidate{.head = at(head).target.node, .reason = reason};
    Block block{.name = name_of(nodes_, candidate.head)};
    for (const size_t member : take_members(head)) {
      at(member).candidate = candidate;
      block.body.push_back(std::move(run_[member]));
    }
    join_quantisation(block.body);
    return block;
  }

  Code& run_;
  const Nodes& nodes_;
  std::vector<std::vector<size_t>> must_follow_;
  std::vector<bool> is_placed_;
};

}  // namespace

void embed(Program& program) {
  rewrite_straight_runs(program.code,
                        [&](Code& run, Code& out) { Embedder(run, program.nodes).add_candidates(out); });
}

}  // namespace graft::scheduler
