#include "framework/ir/quantise.h"

#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"

namespace graft::ir {
namespace {

// The iterators of the statement that rotates.
enum RotationIterator : uint8_t { row_iterator, block_iterator, result_in_block, source_in_block };

Index in_block(RotationIterator position) {
  return Index::iterator(position).add(Index::iterator(block_iterator), rotation_block);
}

// The operand's access over those iterators. The depth is its last subscript, which skips what lies past it.
Access source_of_rotation(const Matmul& matmul, QuantisedOrder order) {
  const bool is_a = order == QuantisedOrder::rows;
  Access source = is_a ? matmul.a.access : matmul.b.access;
  const int64_t depth_stride = stride_along(source, matmul.k.iterator);
  std::vector<Index> replacements(matmul.k.iterator + 1);
  replacements[is_a ? matmul.m.iterator : matmul.n.iterator] = Index::iterator(row_iterator);
  substitute(source, replacements);
  source.subscripts.push_back(
      {.index = in_block(source_in_block), .extent = matmul.k.extent, .stride = depth_stride});
  return source;
}

Expr rotated_term(Access source) {
  const auto position = [](RotationIterator iterator) {
    return Expr{.op = Op::position, .indices = {Index::iterator(iterator)}};
  };
  Expr sign = call(Op::hadamard, position(result_in_block), position(source_in_block));
  return call(Op::div, call(Op::mul, load(std::move(source)), std::move(sign)), constant(rotation_block));
}

Access quantised_value(const Nodes& nodes, NodeId values, size_t row, size_t column) {
  return access(values, nodes[values].dims, {Index::iterator(row), Index::iterator(column)});
}

Access scale_of_row(const Nodes& nodes, NodeId scales, size_t row) {
  return access(scales, nodes[scales].dims, {Index::iterator(row)});
}

}  // namespace

std::optional<QuantiseStep> quantise_step(const Assignment& assignment) {
  if (assignment.engine != Engine::quantise) return std::nullopt;
  if (assignment.accumulator == Accumulator::max) return QuantiseStep::scale;
  return assignment.value.op == Op::round ? QuantiseStep::round : QuantiseStep::rotate;
}

bool continues_quantisation(const Assignment& assignment) {
  return quantise_step(assignment).value_or(QuantiseStep::rotate) != QuantiseStep::rotate;
}

bool is_quantisation(const Code& code) {
  const auto* first = std::ssize(code) == quantise_steps ? code.front().as<Assignment>() : nullptr;
  return first != nullptr && first->engine == Engine::quantise;
}

Quantisation as_quantisation(const Code& code) {
  const auto step = [&](QuantiseStep which) -> const Assignment& {
    return std::get<Assignment>(code.at(static_cast<size_t>(which)));
  };
  const Assignment& rotate = step(QuantiseStep::rotate);
  const Access& source = rotate.value.left().left().access;
  const Access& values = step(QuantiseStep::round).target;
  const Expr& over_levels = step(QuantiseStep::scale).value.left();
  const int64_t spare_bytes = stride_along(values, row_iterator) - step(QuantiseStep::round).space.back();
  const bool has_panels = spare_bytes == spare_row_bytes(QuantisedOrder::panels);
  return {.source = {.access = source,
                     .rows = rotate.space[row_iterator],
                     .columns = source.subscripts.back().extent,
                     .row_stride = stride_along(source, row_iterator),
                     .column_stride = source.subscripts.back().stride},
          .values = values,
          .scales = step(QuantiseStep::scale).target,
          .levels = static_cast<int>(over_levels.right().number),
          .order = has_panels ? QuantisedOrder::panels : QuantisedOrder::rows};
}

Section quantising_section(Code code) {
  const int64_t rows = as_quantisation(code).source.rows;
  return {.rows = rows, .body = std::move(code)};
}

QuantisedOperand quantise_operand(const Assignment& matmul, QuantisedOrder order, int levels, Nodes& nodes) {
  const Matmul product = as_matmul(matmul).value();
  Access source = source_of_rotation(product, order);
  const bool has_panels = order == QuantisedOrder::panels;
  const int64_t rows = has_panels ? product.n.extent : product.m.extent;
  const int64_t depth = round_up(product.k.extent, rotation_block);
  const int64_t room_for_rows = has_panels ? round_up(rows, quantised_panel_rows) : rows;
  const Extents dims{room_for_rows, depth + spare_row_bytes(order)};

  const Extents space{rows, depth};
  const NodeId rotated = add_temporary(nodes, source.node, ".rotated", space);
  QuantisedOperand result{.values = add_temporary(nodes, source.node, ".int8", dims),
                          .scales = add_temporary(nodes, source.node, ".scale", {room_for_rows})};
  nodes[rotated].type = ElementType::f32;
  nodes[result.values].type = ElementType::i8;
  nodes[result.scales].type = ElementType::f32;

  const auto add_step = [&](Extents over, Access target, Accumulator accumulator, Expr value) {
    result.code.emplace_back(Assignment{.space = std::move(over),
                                        .target = std::move(target),
                                        .accumulator = accumulator,
                                        .reset = true,
                                        .value = std::move(value),
                                        .engine = Engine::quantise,
                                        .where = matmul.where});
  };
  add_step({rows, depth / rotation_block, rotation_block, rotation_block},
           access(rotated, space, {Index::iterator(row_iterator), in_block(result_in_block)}),
           Accumulator::add, rotated_term(std::move(source)));

  const Expr element = load(whole(rotated, space));
  const Access scale = scale_of_row(nodes, result.scales, 0);
  const Expr over_levels = call(Op::div, call(Op::abs, element), constant(levels));
  add_step(space, scale, Accumulator::max, call(Op::max, over_levels, constant(least_scale)));

  const Expr in_levels = call(Op::mul, element, call(Op::div, constant(1), load(scale)));
  add_step(space, quantised_value(nodes, result.values, 0, 1), Accumulator::add, call(Op::round, in_levels));
  return result;
}

void multiply_quantised(Assignment& matmul, const QuantisedOperand& a, const QuantisedOperand& b,
                        const Nodes& nodes) {
  const Matmul product = as_matmul(matmul).value();
  const size_t m = product.m.iterator;
  const size_t n = product.n.iterator;
  const size_t k = product.k.iterator;
  matmul.value = matmul_value(quantised_value(nodes, a.values, m, k), quantised_value(nodes, b.values, n, k),
                              product.factor * rotation_block);
  scale_result(matmul.value, scale_of_row(nodes, a.scales, m), scale_of_row(nodes, b.scales, n));
  matmul.space[k] = round_up(matmul.space[k], rotation_block);
}

}  // namespace graft::ir
