// Takes a product with very long rows, such as a language model's logits, through all that reads it a chunk
// of rows at a time. So tokens x vocabulary is never whole in memory, and nothing is computed twice.
//
//   logits[r, v] =+ x[r, i] * w[v, i]                   count =+ is_label[r];  loss = 0;  w.grad = 0
//   count =+ is_label[r]                                for each chunk c:
//   loss =+ f(logits[r, v]) / count              =>       logits[r, v] =+ x[c, r, i] * w[v, i]
//   logits.grad[r, v] = g(logits[r, v]) / count           loss += f(logits[r, v]) / count
//   w.grad[v, i] =+ logits.grad[r, v] * x[r, i]           logits.grad[r, v] = g(logits[r, v]) / count
//                                                         w.grad[v, i] += logits.grad[r, v] * x[c, r, i]
//
// It knows no loss. It needs only that each row's work, backprop included, is independent of the other rows'
// (see wide_region.h). That fails for a loss such as log(sum over the rows), whose logits stay whole.
//
// Needs: flat code, in which reads are separate from writes, before matmuls are recognised.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/compile/passes.h"
#include "framework/compile/rows/wide_region.h"
#include "framework/compile/rows/wide_result.h"
#include "framework/ir/assignment.h"
#include "framework/ir/product.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// Writes a region's body for one range of rows after another.
class ChunkWriter {
 public:
  // `all_uses` are those in the whole program.
  ChunkWriter(WideRegion region, const Uses& all_uses, Nodes& nodes)
      : region_(std::move(region)), nodes_(nodes) {
    const Code body(region_.body.begin(), region_.body.end());
    const Uses in_body(body);
    find_locals(in_body, all_uses);
    find_heirs(in_body);
  }

  bool is_local(NodeId node) const { return locals_.contains(node); }

  Code write(int64_t most_rows) && {
    Code out = std::move(region_.before);
    move_resets_to(out);

    const int64_t rows = region_.body.front().space[0];
    const int64_t chunk_rows = divide_up(rows, divide_up(rows, most_rows));
    const int64_t count = rows / chunk_rows;
    const NodeId counter = nodes_.add({.origin = {.name = "chunk"}, .type = ElementType::i32});
    const Subscript each_chunk{
        .index = {.lookups = {{.source = {.node = counter}}}}, .extent = count, .stride = chunk_rows};
    out.emplace_back(Loop{.counter = counter, .count = count, .body = chunk(each_chunk, chunk_rows)});

    if (const int64_t left_over = rows % chunk_rows; left_over > 0) {
      const Subscript the_rest{.index = {.offset = count}, .extent = count + 1, .stride = chunk_rows};
      std::ranges::move(chunk(the_rest, left_over), std::back_inserter(out));
    }
    std::ranges::move(region_.after, std::back_inserter(out));
    return out;
  }

 private:
  // A local is a temporary whose rows begin and end in the body, so that a chunk needs room only for its own.
  void find_locals(const Uses& in_body, const Uses& all_uses) {
    for (const auto& [node, axis] : region_.row_nodes) {
      if (nodes_[node].storage != Storage::temporary || in_body.count(node) != all_uses.count(node)) continue;
      const Use& first = in_body.of(node).front();
      if (first.writes && overwrites_target(region_.body[first.position], nodes_)) locals_.insert(node);
    }
  }

  // The gradient of logits takes their place, which saves half the memory and is already in cache.
  void find_heirs(const Uses& in_body) {
    for (const NodeId heir : locals_) {
      const size_t position = in_body.of(heir).front().position;
      const Assignment& statement = region_.body[position];
      const auto is_factor = [&](const Use& use) {
        return !use.writes && as_product(region_.body[use.position], nodes_).has_value();
      };
      // Any other may need no memory at all.
      if (statement.reset || std::ranges::none_of(in_body.of(heir), is_factor)) continue;
      for_each_read(statement, [&](const Access& read) {
        const bool ends_here = is_local(read.node) && in_body.of(read.node).back().position == position;
        if (ends_here && can_overwrite(statement, read.node)) heirs_.emplace(heir, read.node);
      });
    }
  }

  // Whether each point of the statement reads of the node just the element that it would write there.
  bool can_overwrite(const Assignment& statement, NodeId node) const {
    const Node& target = nodes_[statement.target.node];
    if (nodes_[node].elements() != target.elements() || nodes_[node].type != target.type) return false;
    return !any_part(statement, [&](const Access& access) {
      return access.node == node && access.subscripts != statement.target.subscripts;
    });
  }

  // A reset clears the whole node, and so what the chunks before have written.
  void move_resets_to(Code& out) {
    for (Assignment& statement : region_.body) {
      if (!statement.reset || is_local(statement.target.node)) continue;
      out.emplace_back(reset_as_fill(statement, nodes_));
      statement.reset = false;
    }
  }

  NodeId first_owner(NodeId node) const {
    while (heirs_.contains(node)) node = heirs_.at(node);
    return node;
  }

  // The body for so many rows, of which the first is `start.index * start.stride`.
  Code chunk(const Subscript& start, int64_t rows) {
    std::map<NodeId, NodeId> fewer;
    for (const NodeId node : locals_)
      fewer[node] = add_resized(nodes_, node, region_.row_nodes.at(node), rows, ".chunk");
    for (const auto& [heir, node] : heirs_) fewer[heir] = fewer.at(first_owner(node));

    const auto on_access = [&](Access& access) {
      if (is_local(access.node))
        return move_to_resized(access, region_.row_nodes.at(access.node), fewer.at(access.node), nodes_);
      const int64_t stride = start.stride * stride_along(access, 0);
      if (stride != 0)
        access.subscripts.push_back({.index = start.index, .extent = start.extent, .stride = stride});
    };
    const auto on_expr = [&](Expr& expr) {
      for (Index& index : expr.indices) index.add(start.index, start.stride * index.scale(0));
    };
    Code body;
    for (Assignment statement : region_.body) {
      map(statement, Match{on_access, on_expr});
      statement.space[0] = rows;
      body.emplace_back(std::move(statement));
    }
    return body;
  }

  WideRegion region_;
  Nodes& nodes_;
  std::set<NodeId> locals_;
  std::map<NodeId, NodeId> heirs_;  // Each with the local whose memory it takes over.
};

void chunk_result(const WideResult& wide, const ChunkSizes& sizes, Code& code, Program& program) {
  const Uses uses(code);
  if (!uses.names(wide.node)) return;  // It went into the chunks of another.
  std::optional<WideRegion> region = find_wide_region(code, uses, wide.node, wide.rows, program.nodes);
  if (!region) return;

  const auto first = code.begin() + static_cast<ptrdiff_t>(region->first);
  const auto end = code.begin() + static_cast<ptrdiff_t>(region->last + 1);
  const bool is_whole_program = &code == &program.code;
  const Uses around = is_whole_program ? Uses() : Uses(program.code);
  ChunkWriter writer(std::move(*region), is_whole_program ? uses : around, program.nodes);
  if (!writer.is_local(wide.node)) return;
  Code chunked = std::move(writer).write(wide.most_rows(sizes));
  code.insert(code.erase(first, end), std::make_move_iterator(chunked.begin()),
              std::make_move_iterator(chunked.end()));
}

void chunk_sequence(Code& code, const ChunkSizes& sizes, Program& program) {
  // Each attempt may look at all of the code, so this keeps the time to compile linear.
  constexpr size_t most_attempts = 4;
  std::vector<WideResult> results;
  for (Statement& statement : code) {
    if (auto* loop = statement.as<Loop>()) chunk_sequence(loop->body, sizes, program);
    if (auto* when = statement.as<When>()) chunk_sequence(when->body, sizes, program);
    const auto* assignment = statement.as<Assignment>();
    if (assignment == nullptr) continue;
    if (const auto wide = as_wide_result(*assignment, program.nodes, sizes)) results.push_back(*wide);
  }
  std::ranges::stable_sort(results, std::greater{}, &WideResult::elements);
  if (results.size() > most_attempts) results.resize(most_attempts);
  for (const WideResult& wide : results) chunk_result(wide, sizes, code, program);
}

}  // namespace

void chunk_wide_rows(Program& program, const ChunkSizes& sizes) {
  chunk_sequence(program.code, sizes, program);
}

}  // namespace graft::compile
