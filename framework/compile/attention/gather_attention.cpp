// Gathers each attention's statements into sections that run a few queries at a time (ir/attention.h). No
// square of queries x keys leaves its section: backprop computes those that it needs again, from the rows.
//
//   s[q, k] =+ x[q, w] * y[k, w]               section:
//   peak[q] =max s[q, k]                         s =+ x * y;  peak =max s;  p = exp(s - peak);  z =+ p * v
//   p[q, k] = exp(s[q, k] - peak[q])    =>     ...
//   z[q, w] =+ p[q, k] * v[k, w]               section:
//   ...                                          s' =+ x * y;  p' = exp(s' - peak);  v.grad =+ p' * z.grad
//   v.grad[k, w] =+ p[q, k] * z.grad[q, w]
//
// A statement that stood among them goes before the section, or after it if it needs one of its results.
//
// Needs: flat code whose products are not matmuls yet. Later passes leave the sections' statements alone.

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>
#include <utility>
#include <vector>

#include "framework/compile/attention/attention_form.h"
#include "framework/compile/attention/bypass_head_copies.h"
#include "framework/compile/attention/find_attention.h"
#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"
#include "framework/ir/hazards.h"
#include "framework/ir/liveness.h"

namespace graft::compile {
namespace {

using namespace ir;

using SpaceTest = std::function<bool(const Extents&)>;

// The statements that are to make one section, by their positions.
class AttentionDraft {
 public:
  AttentionDraft(const std::set<NodeId>& squares, const Nodes& nodes) : squares_(squares), nodes_(nodes) {}

  bool must_precede(const Assignment& statement) const { return !hazards_.before(statement).empty(); }

  // Strips run one after another, so statements can pass only squares and rows to each other.
  bool try_to_add(const Assignment& statement, size_t position) {
    const NodeId target = statement.target.node;
    if (!squares_.contains(target) && named_.contains(target)) return false;
    bool reads_other_strips = false;
    for_each_read(statement, [&](const Access& read) {
      const auto written = targets_.find(read.node);
      if (written == targets_.end() || squares_.contains(read.node)) return;
      const bool is_row = is_attention_row(read, statement.space) && !has_lookups(read);
      reads_other_strips |= !is_row || address(read) != address(written->second);
    });
    if (reads_other_strips) return false;

    iter(statement, [&](const NodeId& node) { named_.insert(node); });
    targets_[target] = statement.target;
    hazards_.add(statement, position);
    statements.emplace(position, statement);
    return true;
  }

  // For a statement without keys, such as `scale[q] = 1 / total[q]`.
  bool try_to_add_as_row(const Assignment& statement, size_t position) {
    const Extents& space = statements.begin()->second.space;
    const Access* row = nullptr;
    for_each_read(statement, [&](const Access& read) {
      if (targets_.contains(read.node) && is_attention_row(targets_.at(read.node), space)) row = &read;
    });
    if (row == nullptr || reads(statement, statement.target.node)) return false;

    CommonNode common{.axes = {space.begin(), space.end() - 1}, .address = address(targets_.at(row->node))};
    common.axes.back() = 1;
    std::optional<Assignment> aligned = align_with(common, statement, *row, nodes_).statement;
    if (!aligned || aligned->space.back() > 1 || !is_attention_row(aligned->target, space)) return false;
    return take_attention_form(*aligned, nodes_) && try_to_add(*aligned, position);
  }

  std::map<size_t, Assignment> statements;

 private:
  const std::set<NodeId>& squares_;
  const Nodes& nodes_;
  Hazards hazards_;
  std::set<NodeId> named_;
  std::map<NodeId, Access> targets_;
};

// Rewrites one sequence. Its statements go by their positions in it.
class AttentionGatherer {
 public:
  AttentionGatherer(Sequence& sequence, Nodes& nodes, const SpaceTest& keeps_weights)
      : code_(sequence.code), nodes_(nodes) {
    for (size_t position = 0; position < code_.size(); ++position) {
      if (!takes_peaks(code_[position]) || owners_.contains(position)) continue;
      std::optional<FoundAttention> found = find_attention(sequence, position);
      const auto is_taken = [&](const auto& entry) { return owners_.contains(entry.first); };
      if (!found || std::ranges::any_of(found->statements, is_taken)) continue;
      const auto skips_keys = [](const auto& entry) { return skips_zero_weights(entry.second); };
      const bool reads_only_visible_keys = std::ranges::any_of(found->statements, skips_keys);
      if (!reads_only_visible_keys && keeps_weights(found->statements.at(position).space)) continue;
      for (const auto& [member, statement] : found->statements) owners_[member] = attentions_.size();
      attentions_.push_back(std::move(*found));
    }
    if (attentions_.empty()) return;
    for (FoundAttention& attention : attentions_) {
      for (auto& [position, statement] : attention.statements) code_[position] = std::move(statement);
    }
    needless_ = bypass_head_copies(sequence);
  }

  void rewrite() {
    if (attentions_.empty()) return;
    for (size_t position = 0; position < code_.size();) {
      if (owners_.contains(position)) {
        position = emit_section_from(position);
      } else {
        emit(position++);
      }
    }
    code_ = std::move(out_);
  }

 private:
  void emit(size_t position) {
    if (!needless_.contains(position)) out_.push_back(std::move(code_[position]));
  }

  // Gives the position after the section's last statement.
  size_t emit_section_from(size_t first) {
    const size_t owner = owners_.at(first);
    AttentionDraft draft(attentions_[owner].squares, nodes_);
    Hazards waiting;
    std::set<size_t> after;
    size_t end = first;
    for (size_t next = first; next < std::min(code_.size(), end + longest_gap_in_attention); ++next) {
      const auto* statement = code_[next].as<Assignment>();
      if (statement == nullptr) break;
      if (needless_.contains(next)) continue;
      const bool must_wait = !waiting.before(*statement).empty();
      if (owners_.contains(next)) {
        if (owners_.at(next) != owner || must_wait || !draft.try_to_add(*statement, next)) break;
        end = next + 1;
      } else if (must_wait ||
                 (draft.must_precede(*statement) && !draft.try_to_add_as_row(*statement, next))) {
        waiting.add(*statement, next);
        after.insert(next);
      }
    }
    draft.statements.erase(draft.statements.lower_bound(end), draft.statements.end());
    after.erase(after.lower_bound(end), after.end());

    for (size_t position = first; position < end; ++position) {
      if (!draft.statements.contains(position) && !after.contains(position)) emit(position);
    }
    Code body = with_own_squares(std::move(draft.statements), attentions_[owner]);
    if (!body.empty()) out_.emplace_back(Section{.body = std::move(body)});
    for (const size_t position : after) emit(position);
    return end;
  }

  // Adds the earlier statements whose squares these need, and drops those whose squares they do not.
  Code with_own_squares(std::map<size_t, Assignment> statements, const FoundAttention& attention) {
    const size_t first = statements.begin()->first;
    for (const auto& [position, moved] : attention.statements) {
      if (position >= first) break;
      const Assignment& earlier = *code_[position].as<Assignment>();
      if (attention.squares.contains(earlier.target.node)) statements.emplace(position, earlier);
    }

    Code body;
    std::map<NodeId, NodeId> own;
    for (auto entry = statements.rbegin(); entry != statements.rend(); ++entry) {
      Assignment& statement = entry->second;
      if (attention.squares.contains(statement.target.node) && !own.contains(statement.target.node)) continue;
      map(statement, [&](NodeId& node) {
        if (!attention.squares.contains(node)) return;
        if (!own.contains(node)) own[node] = add_temporary(nodes_, node, "", nodes_[node].dims);
        node = own.at(node);
      });
      body.emplace_back(std::move(statement));
    }
    std::ranges::reverse(body);
    return body;
  }

  Code& code_;
  Nodes& nodes_;
  std::vector<FoundAttention> attentions_;
  // For the position of each statement that names a square, which attention has it.
  std::map<size_t, size_t> owners_;
  std::set<size_t> needless_;
  Code out_;
};

// Functions are left alone, as each call of one would need squares of its own.
void gather_attention_in(Code& code, Program& program, const SpaceTest& keeps_weights) {
  for (Statement& statement : code) {
    if (auto* loop = statement.as<Loop>()) gather_attention_in(loop->body, program, keeps_weights);
    if (auto* when = statement.as<When>()) gather_attention_in(when->body, program, keeps_weights);
  }
  if (std::ranges::none_of(code, takes_peaks)) return;

  const bool is_all = &code == &program.code;
  const Uses all_uses = is_all ? Uses() : Uses(program.code);
  const std::unordered_set<NodeId> reached = nodes_that_calls_reach(program.code);
  Sequence sequence{.code = code, .nodes = program.nodes, .uses = Uses(code)};
  sequence.is_only_here = [&](NodeId node) {
    return is_all || all_uses.count(node) == sequence.uses.count(node);
  };
  sequence.can_calls_write = [&](NodeId node) { return reached.contains(node); };
  AttentionGatherer(sequence, program.nodes, keeps_weights).rewrite();
}

}  // namespace

void gather_attention(Program& program, const SpaceTest& keeps_weights) {
  gather_attention_in(program.code, program, keeps_weights);
}

}  // namespace graft::compile
