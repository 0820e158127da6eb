// Finds an attention by its indices, whichever operators wrote it. The search starts at the scores of a
// softmax, and spreads to each temporary of that shape whose statements can all run a few queries at a time:
//
//   s[q, k] =+ x[q, w] * y[k, w]         2. names s, so it belongs
//   peak[q] =max s[q, k]                 1. s is a square
//   p[q, k] = exp(s[q, k] - peak[q])     2. names s, and 3. p is a square too
//   z[q, w] =+ p[q, k] * v[k, w]         4. names p
//
// An array that cannot be a square, such as a mask that is an input, stays an ordinary operand.

#include "framework/compile/attention/find_attention.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/attention/attention_form.h"
#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"
#include "framework/ir/matmul.h"

namespace graft::compile {
namespace {

using namespace ir;

// With fewer keys, a square is hardly larger than the queries, and quicker to keep than to compute again.
constexpr int64_t fewest_keys = 48;

// The iterators that the statement reduces along.
std::vector<size_t> reduced_iterators(const Assignment& statement) {
  return iterators_where(
      statement, [&](size_t i) { return statement.space[i] > 1 && !depends_on(statement.target, i); });
}

class SquareSearch {
 public:
  // The iterators of `peaks` are the attention's axes, the key last.
  SquareSearch(const Sequence& sequence, const Assignment& peaks) : sequence_(sequence), axes_(peaks.space) {
    std::vector<Access> candidates;
    if (has_shape_of_square(peaks.value.access)) candidates.push_back(peaks.value.access);
    while (!candidates.empty() && !finer_) {
      const Access candidate = std::move(candidates.back());
      candidates.pop_back();
      if (tried_.insert(candidate.node).second) try_as_square(candidate, candidates);
    }
  }

  // The search must start again with this axis in two parts.
  const std::optional<Alignment::FinerAxis>& finer_axis() const { return finer_; }

  std::optional<FoundAttention> finish() && {
    const std::optional<size_t> query = query_axis();
    const bool has_few_queries = !query || axes_[*query] < fewest_queries_along_lanes;
    for (auto& [position, statement] : found_.statements) {
      if (!sees_squares_alike(statement)) return std::nullopt;
      if (!query) statement.space.push_back(1);  // A single query gets an iterator too.
      const size_t own_query = query.value_or(statement.space.size() - 1);
      std::vector<size_t> order = iterators_of(statement);
      std::erase(order, own_query);
      order.insert(order.end() - 2, own_query);
      reorder_iterators(statement, order);
      if (!take_attention_form(statement, sequence_.nodes) || !has_squares_in_place(statement))
        return std::nullopt;
      if (has_few_queries && !suits_few_queries(statement)) return std::nullopt;
    }
    return std::move(found_);
  }

 private:
  bool is_square(const Access& access) const { return found_.squares.contains(access.node); }

  bool has_shape_of_square(const Access& access) const {
    const Node& node = sequence_.nodes[access.node];
    return node.elements() == product(axes_) && holds_full_floats(node.type) && !has_lookups(access) &&
           !depends_on(access, axes_.size()) && is_injective(access, axes_);
  }

  // Whether the node is written anew, by statements close together, before any other reads it.
  bool is_made_at_once(NodeId node) const {
    const std::span<const Use> uses = sequence_.uses.of(node);
    const Assignment& first = *uses.front().statement->as<Assignment>();
    if (!uses.front().writes || !overwrites_target(first, sequence_.nodes)) return false;
    const size_t last_write = sequence_.uses.last_write(node)->position;
    const auto reads_early = [&](const Use& use) {
      return use.position < last_write && node_written_by(*use.statement) != node;
    };
    return last_write - uses.front().position <= longest_gap_in_attention &&
           std::ranges::none_of(uses, reads_early);
  }

  void try_as_square(const Access& access, std::vector<Access>& candidates) {
    if (!sequence_.owns(access.node) || !is_made_at_once(access.node)) return;
    const CommonNode common{.axes = axes_, .address = address(access)};
    std::map<size_t, Assignment> added;
    for (const Use& use : sequence_.uses.of(access.node)) {
      if (found_.statements.contains(use.position) || added.contains(use.position)) continue;
      Alignment aligned = align_with(common, *use.statement->as<Assignment>(), *use.access, sequence_.nodes);
      const bool splits_keys = aligned.finer && aligned.finer->axis == axes_.size() - 1;
      if (!splits_keys) finer_ = aligned.finer;
      if (!aligned.statement) return;
      added.emplace(use.position, std::move(*aligned.statement));
    }

    found_.squares.insert(access.node);
    addresses_[access.node] = common.address;
    for (const auto& [position, statement] : added) {
      iter(statement, [&](const Access& each) {
        if (!tried_.contains(each.node) && has_shape_of_square(each)) candidates.push_back(each);
      });
    }
    found_.statements.merge(added);
  }

  // It is the axis that the first product's keys lack. Heads that share their keys lack it too, but they lie
  // further apart in the scores.
  std::optional<size_t> query_axis() const {
    const size_t key = axes_.size() - 1;
    const auto is_product = [](const auto& entry) { return entry.second.space.back() > 1; };
    const auto first = std::ranges::find_if(found_.statements, is_product);
    if (first == found_.statements.end()) return std::nullopt;
    const Assignment& scores = first->second;
    const auto is_in_keys = [&](size_t axis) {
      return any_part(scores.value,
                      [&](const Access& a) { return depends_on(a, key) && depends_on(a, axis); });
    };
    std::optional<size_t> query;
    for (size_t axis = 0; axis < key; ++axis) {
      if (is_in_keys(axis)) continue;
      if (!query || stride_along(scores.target, axis) < stride_along(scores.target, *query)) query = axis;
    }
    return query;
  }

  // It fails for `s[q, k] + s[k, q]`, which needs other strips.
  bool sees_squares_alike(const Assignment& statement) const {
    return !any_part(statement, [&](const Access& access) {
      return is_square(access) && address(access) != addresses_.at(access.node);
    });
  }

  bool has_squares_in_place(const Assignment& statement) const {
    const AttentionStep step = attention_step(statement);
    if (is_square(statement.target)) return step == AttentionStep::scores || step == AttentionStep::pointwise;
    if (reads(statement, statement.target.node) || step == AttentionStep::scores) return false;
    return step == AttentionStep::pointwise || is_square(matmul_operands(statement.value).a);
  }

  // With few queries, strips gain only by the keys that they do not read. Otherwise matmuls are quicker.
  bool suits_few_queries(const Assignment& statement) const {
    return is_square(statement.target) || is_attention_row(statement.target, statement.space) ||
           skips_zero_weights(statement);
  }

  const Sequence& sequence_;
  Extents axes_;
  std::set<NodeId> tried_;
  std::map<NodeId, Index> addresses_;
  std::optional<Alignment::FinerAxis> finer_;
  FoundAttention found_;
};

// Backprop multiplies the softmax of logits by the head's weight, as if that were both keys and values.
// Strips would read all of it for a few rows, and compute the logits twice, so they are left to
// `chunk_wide_rows`.
bool mixes_weight_of_head(size_t mixing, const FoundAttention& found, const Nodes& nodes) {
  const NodeId values = matmul_operands(found.statements.at(mixing).value).b.node;
  if (nodes[values].storage != Storage::persistent && nodes[values].storage != Storage::constant)
    return false;
  return std::ranges::any_of(found.statements, [&](const auto& entry) {
    if (attention_step(entry.second) != AttentionStep::scores) return false;
    const auto [keys, queries] = matmul_operands(entry.second.value);
    return keys.node == values && queries.node != values && entry.first < mixing;
  });
}

// Whether the weights meet values soon. If they are only stored, strips would gain nothing.
bool mixes_values(const FoundAttention& found, size_t peaks, const Nodes& nodes) {
  return std::ranges::any_of(found.statements, [&](const auto& entry) {
    const auto& [position, statement] = entry;
    return position <= peaks + longest_gap_in_attention &&
           attention_step(statement) == AttentionStep::to_queries &&
           !mixes_weight_of_head(position, found, nodes);
  });
}

// Whether what the squares are made of stays as it is for as long as they are read.
bool can_make_squares_again(const FoundAttention& found, const Sequence& sequence) {
  const size_t last = found.statements.rbegin()->first;
  return std::ranges::none_of(found.statements, [&](const auto& entry) {
    const auto changes = [&](const Access& read) {
      return !found.squares.contains(read.node) && sequence.changes(read.node, entry.first, last);
    };
    return found.squares.contains(entry.second.target.node) && any_part(entry.second.value, changes);
  });
}

}  // namespace

bool takes_peaks(const Statement& statement) {
  const auto* peaks = statement.as<Assignment>();
  if (peaks == nullptr || peaks->engine != Engine::vector) return false;
  if (peaks->accumulator != Accumulator::max || !peaks->value.is_load()) return false;
  const std::vector<size_t> keys = reduced_iterators(*peaks);
  return keys.size() == 1 && peaks->space[keys.front()] >= fewest_keys && product(peaks->space) > 0;
}

std::optional<FoundAttention> find_attention(const Sequence& sequence, size_t position) {
  Assignment peaks = *sequence.code[position].as<Assignment>();
  std::vector<size_t> order =
      iterators_where(peaks, [&](size_t i) { return peaks.space[i] > 1 && depends_on(peaks.target, i); });
  order.push_back(reduced_iterators(peaks).front());
  reorder_iterators(peaks, order);

  while (true) {
    SquareSearch search(sequence, peaks);
    if (const auto& finer = search.finer_axis()) {
      split_iterator(peaks, finer->axis, finer->inner_extent);
      continue;
    }
    std::optional<FoundAttention> found = std::move(search).finish();
    if (!found || !mixes_values(*found, position, sequence.nodes) ||
        !can_make_squares_again(*found, sequence))
      return std::nullopt;
    return found;
  }
}

}  // namespace graft::compile
