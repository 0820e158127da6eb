// Makes matmuls multiply narrow numbers. This is where a graph's precision changes what its code means.
//
// In bf16, a matmul that is large enough rounds its operands:
//
//   y[m, n] =+ x[m, k] * w[n, k]      =>      y[m, n] =+ to_bf16(x[m, k]) * to_bf16(w[n, k])
//
// In int8, one with a frozen weight quantises both (ir/quantise.h). An operand that several products read is
// quantised once. A weight is quantised at the very start, outside all loops and functions, and the scheduler
// decides whether that happens in each run:
//
//   x = ...                           section: w.int8, w.scale = quantise(w)
//   y[m, n] =+ x[m, k] * w[n, k]  =>  x = ...
//                                     x.int8, x.scale = quantise(x)
//                                     y[m, n] =+ x.int8[m, k] * w.int8[n, k] * 64 * x.scale[m] * w.scale[n]
//
// Needs: recognised matmuls.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/matmul.h"
#include "framework/ir/quantise.h"
#include "framework/ir/versions.h"

namespace graft::compile {
namespace {

using namespace ir;

// A thinner product, such as an adapter's, is bound by memory, and narrow multiplies would not help it.
bool gains_from_bf16(const Matmul& matmul) {
  constexpr int64_t shortest_side = 48;
  constexpr int64_t least_depth = 32;
  return std::min(matmul.m.extent, matmul.n.extent) >= shortest_side && matmul.k.extent >= least_depth;
}

// With lookups, it would be another part of the weight each time.
bool is_fixed_weight(const Matrix& operand, const Nodes& nodes) {
  return nodes[operand.access.node].is_frozen_weight && !has_lookups(operand.access);
}

// It goes by the weight's sizes alone, so that a sample's result does not depend on its batch. Each quantised
// element of the other operand must serve enough products to repay its rotation.
bool suits_int8(const Matmul& matmul, const Nodes& nodes) {
  // One scale cannot serve a row as long as a vocabulary. The gradient of logits has a few large elements,
  // and thousands of small ones that would all round to 0, though their sum is as large.
  constexpr int64_t most_depth = 24576;
  if (matmul.is_batched() || matmul.k.extent > most_depth) return false;
  const auto is_large_weight = [&](const Matrix& operand) {
    return is_fixed_weight(operand, nodes) && std::min(operand.rows, operand.columns) >= rotation_block;
  };
  return is_large_weight(matmul.a) || is_large_weight(matmul.b);
}

// The operands that have been quantised so far.
class QuantisedOperands {
 public:
  void note_write(NodeId node) { versions_.note_write(node); }

  std::optional<QuantisedOperand> find(const Matrix& operand, QuantisedOrder order) const {
    const auto [first, last] = entries_.equal_range(operand.access.node);
    for (auto each = first; each != last; ++each) {
      const Entry& entry = each->second;
      const bool has_the_sizes = entry.rows == operand.rows && entry.columns == operand.columns;
      const bool is_the_same = entry.order == order && has_the_sizes && entry.access == operand.access;
      if (is_the_same && versions_.are_current(entry.sources)) return entry.result;
    }
    return std::nullopt;
  }

  void add(const Matrix& operand, QuantisedOrder order, const QuantisedOperand& made) {
    entries_.emplace(operand.access.node,
                     Entry{.access = operand.access,
                           .rows = operand.rows,
                           .columns = operand.columns,
                           .order = order,
                           .sources = versions_.current(std::get<Assignment>(made.code.front())),
                           .result = {.values = made.values, .scales = made.scales}});
  }

 private:
  struct Entry {
    Access access;
    int64_t rows = 0;
    int64_t columns = 0;
    QuantisedOrder order = QuantisedOrder::rows;
    std::vector<Version> sources;
    QuantisedOperand result;  // Without its code.
  };

  Versions versions_;
  std::multimap<NodeId, Entry> entries_;
};

// What holds for the whole program.
struct QuantisedWeights {
  QuantisedOperands known;
  Code sections;
};

class LowerPrecision : public ForwardTransform<LowerPrecision, QuantisedOperands> {
 public:
  LowerPrecision(const NarrowProducts& allowed, Nodes& nodes, QuantisedWeights& weights)
      : allowed_(allowed), nodes_(&nodes), weights_(&weights) {}

  void assignment(Assignment assignment, QuantisedOperands& activations, Code& out) {
    if (const std::optional<Matmul> matmul = as_matmul(assignment)) {
      if (allowed_.int8 && suits_int8(*matmul, *nodes_)) {
        const QuantisedOperand a = quantised(assignment, matmul->a, QuantisedOrder::rows, activations, out);
        const QuantisedOperand b = quantised(assignment, matmul->b, QuantisedOrder::panels, activations, out);
        multiply_quantised(assignment, a, b, *nodes_);
      } else if (allowed_.bf16 && gains_from_bf16(*matmul)) {
        round_operands_to_bf16(assignment.value);
      }
    }
    activations.note_write(assignment.target.node);
    out.emplace_back(std::move(assignment));
  }

 private:
  QuantisedOperand quantised(const Assignment& matmul, const Matrix& operand, QuantisedOrder order,
                             QuantisedOperands& activations, Code& out) {
    const bool is_weight = is_fixed_weight(operand, *nodes_);
    QuantisedOperands& known = is_weight ? weights_->known : activations;
    if (std::optional<QuantisedOperand> found = known.find(operand, order)) return std::move(*found);

    const int levels = allowed_.has_wide_sums ? all_levels : levels_for_narrow_sums;
    QuantisedOperand made = quantise_operand(matmul, order, levels, *nodes_);
    known.add(operand, order, made);
    Code code = std::exchange(made.code, {});
    if (is_weight) {
      for (const NodeId node : {made.values, made.scales}) (*nodes_)[node].storage = Storage::derived;
      weights_->sections.emplace_back(quantising_section(std::move(code)));
    } else {
      std::ranges::move(code, std::back_inserter(out));
    }
    return made;
  }

  NarrowProducts allowed_;
  Nodes* nodes_;
  QuantisedWeights* weights_;
};

}  // namespace

void lower_precision(Program& program, const NarrowProducts& allowed) {
  if (!allowed.bf16 && !allowed.int8) return;
  QuantisedWeights weights;
  LowerPrecision(allowed, program.nodes, weights).run(program.code);
  std::ranges::move(program.code, std::back_inserter(weights.sections));
  program.code = std::move(weights.sections);
}

}  // namespace graft::compile
