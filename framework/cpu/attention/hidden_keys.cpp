#include "framework/cpu/attention/hidden_keys.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <span>

#include "framework/base/elements.h"
#include "framework/base/rounding.h"
#include "framework/cpu/attention/bounds.h"
#include "framework/cpu/attention/tiling.h"
#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"

namespace graft::cpu::attention {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

// The bounds of each square so far, as statements write them.
class SquareBounds {
 public:
  using OfOperand = std::function<Bounds(const ir::Expr&)>;

  explicit SquareBounds(const ir::Attention& form) : has_moderate_keys_(!form.reads_only_visible_keys) {}

  Bounds of_value(const ir::Assignment& statement, const OfOperand& of_operand) const {
    if (ir::attention_step(statement) == ir::AttentionStep::scores)
      return has_moderate_keys_ ? of_scores(statement) : Bounds{};
    return bounds_of(statement.value, [&](const ir::Expr& leaf) {
      const auto square = squares_.find(leaf.access.node);
      return square == squares_.end() ? of_operand(leaf) : square->second;
    });
  }

  void write(const ir::Assignment& statement, const OfOperand& of_operand) {
    const Bounds value = of_value(statement, of_operand);
    Bounds& square = squares_[statement.target.node];
    const bool overwrites = statement.reset || statement.accumulator == ir::Accumulator::set;
    square = overwrites ? value : bounds_of(ir::accumulator_info(statement.accumulator).op, square, value);
  }

  Bounds& operator[](ir::NodeId square) { return squares_[square]; }

 private:
  static Bounds of_scores(const ir::Assignment& product) {
    const double factor = std::max(std::abs(product.value.right().number), 1.0);
    const double term = double{HiddenKeys::moderate} * HiddenKeys::moderate * factor;
    const double largest = term * static_cast<double>(product.space.back());
    return Bounds::between(-largest, largest);
  }

  bool has_moderate_keys_;
  std::map<ir::NodeId, Bounds> squares_;
};

Bounds bounds_of_position(const ir::Index& index, const ir::Extents& space, int64_t start) {
  const auto [low, high] = ir::range(index, space);
  return Bounds::between(static_cast<double>(low + start), static_cast<double>(high + start));
}

// The greatest count, up to `most`, for which `holds`, or a smaller one. It is taken to hold for 0.
int64_t greatest_count(int64_t most, const std::function<bool(int64_t)>& holds) {
  if (most == 0 || !holds(1)) return 0;
  int64_t low = 1;
  while (low < most) {
    const int64_t middle = (low + most + 1) / 2;
    if (holds(middle)) {
      low = middle;
    } else {
      most = middle - 1;
    }
  }
  return low;
}

}  // namespace

// A box of the space, from the point on.
struct HiddenKeys::Tile {
  ir::Extents point;
  ir::Extents extents;
};

HiddenKeys::HiddenKeys(const ir::Attention& form, const ir::ClosedFunction& code)
    : form_(form), nodes_(code.nodes), locals_(code.function.locals.begin(), code.function.locals.end()) {}

std::optional<HiddenKeys> HiddenKeys::of(const std::vector<Pass>& passes, const ir::Attention& form,
                                         const ir::ClosedFunction& code) {
  HiddenKeys found(form, code);
  const Pass& first = passes.front();
  // A later statement has seen more of the masks.
  size_t count = first.pointwise.size();
  while (count > 0 && !found.prove_for(passes, count - 1)) --count;
  if (count == 0) return std::nullopt;

  found.masking_ = first.scores;
  found.masking_.insert(found.masking_.end(), first.pointwise.begin(),
                        first.pointwise.begin() + static_cast<ptrdiff_t>(count));
  for (size_t axis = 0; axis < form.iterators.query; ++axis) {
    const auto moves_with_it = [&](const ir::Expr& leaf) {
      if (leaf.op == ir::Op::position) return ir::depends_on(leaf.indices.front(), axis);
      return leaf.is_load() && !found.locals_.contains(leaf.access.node) && ir::depends_on(leaf.access, axis);
    };
    const auto has_it = [&](const ir::Assignment& each) { return ir::any_part(each.value, moves_with_it); };
    if (std::ranges::any_of(std::span(first.pointwise).first(count), has_it))
      found.mask_axes_.push_back(axis);
  }
  return found;
}

// Whether all sums get only their neutral values, if this pointwise statement of the first pass gives -inf.
bool HiddenKeys::prove_for(const std::vector<Pass>& passes, size_t masking) {
  const ir::AttentionIterators iterators = form_.iterators;
  const auto is_square = [&](const ir::Access& access) {
    return locals_.contains(access.node) && ir::depends_on(access, iterators.key);
  };
  const ir::Assignment& mask = passes.front().pointwise[masking];
  if (!is_square(mask.target)) return false;

  assumed_moderate_.clear();
  const auto assume_moderate = [&](const Operand& operand) {
    const auto has_it = [&](const std::vector<Operand>& list) { return std::ranges::count(list, operand); };
    if (std::ranges::none_of(assumed_moderate_, has_it)) assumed_moderate_.back().push_back(operand);
  };
  bool is_past_mask = false;
  const auto of_operand = [&](const ir::Expr& leaf) -> Bounds {
    if (leaf.op == ir::Op::position) return bounds_of_position(leaf.indices.front(), form_.space, 0);
    const ir::Access& operand = leaf.access;
    if (holds_integers(nodes_[operand.node].type)) return Bounds::between(-moderate, moderate);
    // Masks hold -inf, and an operand of queries x keys would take as long to check as to use.
    const bool is_large = ir::has_queries(operand, form_.space) && ir::depends_on(operand, iterators.key);
    if (!is_past_mask || is_large || !holds_full_floats(nodes_[operand.node].type)) return {};
    assume_moderate({.access = operand, .space = form_.space});
    return Bounds::between(-moderate, moderate);
  };

  SquareBounds squares(form_);
  for (const Pass& pass : passes) {
    assumed_moderate_.emplace_back();
    for (const ir::Assignment& product : pass.scores) {
      const auto [keys, queries] = ir::matmul_operands(product.value);
      squares.write(product, of_operand);
      if (form_.reads_only_visible_keys) continue;
      assume_moderate({.access = keys, .space = product.space});
      assume_moderate({.access = queries, .space = product.space});
    }
    for (const ir::Assignment& statement : pass.pointwise) {
      if (&statement == &mask) {
        squares[mask.target.node] = Bounds::exactly(hidden_score);
        is_past_mask = true;
      } else if (is_square(statement.target)) {
        squares.write(statement, of_operand);
      } else if (statement.accumulator == ir::Accumulator::set ||
                 !squares.of_value(statement, of_operand)
                      .is(ir::accumulator_info(statement.accumulator).neutral)) {
        return false;
      }
    }
    for (const ir::Assignment& product : pass.sums) {
      const auto [square, other] = ir::matmul_operands(product.value);
      if (!squares[square.node].is(0)) return false;
      if (!ir::skips_zero_weights(product)) assume_moderate({.access = other, .space = product.space});
    }
  }
  return true;
}

int64_t HiddenKeys::mask_number(const int64_t* point) const {
  int64_t number = 0;
  for (const size_t axis : mask_axes_) number = number * form_.space[axis] + point[axis];
  return number;
}

bool HiddenKeys::is_hidden(const Tile& tile, const runtime::StageContext& context) const {
  const auto of_load = [&](const ir::Access& access) {
    const ir::Index address = runtime::affine_address(access);
    const int64_t start = runtime::evaluate(address, tile.point.data(), context) +
                          runtime::looked_up_offset(access, tile.point.data(), context);
    const auto count_along = [&](size_t axis) { return address.scale(axis) == 0 ? 1 : tile.extents[axis]; };
    return with_stored_type(nodes_[access.node].type, [&]<class Stored>(Stored) {
      const Stored* const first = context[access.node].at<Stored>(start);
      Bounds all = Bounds::exactly(static_cast<double>(*first));
      for (int64_t i = 0; i < count_along(form_.iterators.query) && all.is_known(); ++i) {
        const Stored* const row = first + i * address.scale(form_.iterators.query);
        const int64_t stride = address.scale(form_.iterators.key);
        for (int64_t j = 0, keys = count_along(form_.iterators.key); j < keys; ++j) {
          const auto value = static_cast<double>(row[j * stride]);
          const bool is_inside = all.low <= value && value <= all.high;
          if (!is_inside) all = all.joined_with(Bounds::exactly(value));
        }
      }
      return all;
    });
  };
  const auto of_operand = [&](const ir::Expr& leaf) {
    if (leaf.is_load()) return of_load(leaf.access);
    const ir::Index& index = leaf.indices.front();
    const int64_t start = runtime::evaluate(index, tile.point.data(), context) - index.offset;
    return bounds_of_position(index, tile.extents, start);
  };

  SquareBounds squares(form_);
  for (const ir::Assignment& statement : masking_) squares.write(statement, std::cref(of_operand));
  return squares[masking_.back().target.node].is(hidden_score);
}

runtime::Slice HiddenKeys::visible(const int64_t* point, int64_t queries,
                                   const runtime::StageContext& context) const {
  Tile tile{.point = {point, point + form_.space.size()}, .extents = ir::Extents(form_.space.size(), 1)};
  tile.extents[form_.iterators.query] = queries;
  const auto start_of = [&](int64_t tiles) { return std::min(tiles * tile_keys, form_.keys()); };
  const auto are_hidden = [&](int64_t first_tile, int64_t end_tile) {
    tile.point[form_.iterators.key] = start_of(first_tile);
    tile.extents[form_.iterators.key] = start_of(end_tile) - start_of(first_tile);
    return is_hidden(tile, context);
  };

  const int64_t tiles = divide_up(form_.keys(), tile_keys);
  const int64_t end = tiles - greatest_count(tiles, [&](int64_t n) { return are_hidden(tiles - n, tiles); });
  const int64_t first = greatest_count(end, [&](int64_t n) { return are_hidden(0, n); });
  return {.begin = start_of(first), .count = start_of(end) - start_of(first)};
}

}  // namespace graft::cpu::attention
