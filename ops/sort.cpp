// A bitonic sorting network: which elements it compares does not depend on their values, so each of its steps
// is plain vector code. It takes n log(n)^2 / 2 operations, or about n log(k)^2 / 2 for the first k.
//
// Each row is padded to a power of two, and starts as lists of one element. Each round merges them in pairs:
//
//   8 lists of 1   =>   4 lists of 2   =>   2 lists of 4   =>   1 list of 8
//
// Once the lists are as long as is wanted, a merge keeps only its first half. The lists are interleaved, and
// a list's elements lie in bit-reversed order. That puts the pairs of all but a few steps far apart in
// memory, where vectors can take them.
//
// If k is far below n, the row is first dealt into groups. The first k elements all lie in the k groups whose
// own first elements come first, so only those groups go through the network.
#include "ops/sort.h"

#include <bit>
#include <cmath>
#include <optional>

#include "ops/detail/op_call.h"
#include "ops/detail/positions.h"
#include "ops/gather.h"

namespace graft {
namespace {

using namespace detail;

int64_t power_of_two_from(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

// Where the first `count` elements of a list lie.
Tensor places_in_list(const Graph& graph, int64_t count) {
  const auto half = static_cast<int32_t>(power_of_two_from(count) / 2);
  std::vector<int32_t> places(count);
  for (int32_t i = 1; i < count; ++i) places[i] = places[i / 2] / 2 + (i % 2) * half;
  return graph.constant({.output = {count}}, places);
}

// Writes the statements that put *keys* in ascending order. Each key has a *tag*, which decides ties: its
// position, less the padded length if it is of the kind that comes first. So NaN, whose key is infinite, gets
// its place beside true infinities, and padding stays last.
class SortingNetwork {
 public:
  SortingNetwork(const Slots& slots, const Tensor& t, size_t axis)
      : slots_(slots),
        axis_(axis),
        length_(t.sizes()[axis].number()),
        padded_length_(power_of_two_from(length_)),
        key_type_(arithmetic_type(t.type())),
        other_axes_(t.shape().replaced(static_cast<int>(axis), {}).axes()),
        row_(iterate(Shape{.output = other_axes_}.sizes())),
        width_(padded_length_) {}

  void load(bool descending) const {
    const Entries entries = current();
    const bool has_integers = holds_integers(key_type_);
    if (length_ < padded_length_) {
      const Index spare = iterate(padded_length_ - length_) + length_;
      entries.keys.at(row_)(spare) = INFINITY;  // For integers, it saturates to the largest.
      entries.tags.at(row_)(spare) = position(spare);
    }
    const Index each = iterate(length_);
    const Place value = slots_.v1.at(with_position(each));
    const Expr is_nan = value != value;
    if (has_integers) {
      entries.keys.at(row_)(each) = descending ? -1 - value : Expr(value);  // -value could overflow.
    } else {
      entries.keys.at(row_)(each) = (descending ? -1.0 : 1.0) * select(is_nan, INFINITY, value);
    }
    const Expr comes_first = descending ? is_nan : value == value;
    entries.tags.at(row_)(each) = position(each) - select(comes_first, padded_length_, 0);
  }

  void keep_best_groups(int64_t count) {
    constexpr int64_t fewest_members = 4;  // Smaller groups save less than a second network costs.
    const int64_t kept = power_of_two_from(count);
    // Both networks are then about equally wide.
    int64_t members = 1;
    while (4 * members * members * kept <= width_) members *= 2;
    if (members < fewest_members) return;

    const int64_t groups = width_ / members;
    const Entries all = current().viewed({rows(), members, groups});
    while (width_ > groups) keep_first_of_pairs(width_ / 2);
    sort_first(count);

    const Index row = iterate(rows());
    const Index member = iterate(members);
    const Index best = iterate(kept);
    const Place tag = current().tags.viewed({rows(), kept})(row, best);
    const Place group = slots_.temp("group", {.output = {rows(), kept}}, ElementType::i32)(row, best) =
        tag - floor(tag / groups) * groups;
    ++step_;
    width_ = members * kept;
    const Entries next = current().viewed({rows(), members, kept}).at({row, member, best});
    const Entries chosen = all.at({row, member, lookup(group)});
    next.keys = chosen.keys;
    next.tags = chosen.tags;
  }

  void sort_first(int64_t count) {
    for (int64_t lists = width_ / 2; lists >= 1; lists /= 2) {
      if (width_ / lists > power_of_two_from(count)) keep_first_of_pairs(lists);
      if (width_ == lists) continue;
      const Place directions = directions_of(lists);
      for (int64_t distance = lists; distance < width_; distance *= 2) order_pairs(distance, directions);
    }
  }

  void write_positions(const Place& places) const {
    const Index each = iterate(places.shape().sizes()[0]);
    const Place tag = current().tags.at(row_)(lookup(places(each)));
    slots_.v.at(with_position(each)) = tag + select(tag < 0, padded_length_, 0);
  }

 private:
  struct Entries {
    Place keys;
    Place tags;

    Entries viewed(const Sizes& sizes) const { return {keys.viewed(sizes), tags.viewed(sizes)}; }
    Entries at(const Indices& indices) const { return {keys.at(indices), tags.at(indices)}; }
    // Positive if it comes after the other, and else negative.
    Expr lag_behind(const Entries& other) const {
      return select(keys == other.keys, tags - other.tags, select(keys > other.keys, 1.0, -1.0));
    }
    void choose(const Expr& condition, const Entries& yes, const Entries& no) const {
      keys = select(condition, yes.keys, no.keys);
      tags = select(condition, yes.tags, no.tags);
    }
  };

  // All entries of a step, as pairs that lie `distance` apart.
  struct Pairs {
    Pairs(const Entries& entries, const Size& rows, int64_t width, int64_t distance)
        : sizes{rows, width / (2 * distance), 2, distance},
          row(iterate(rows)),
          block(iterate(sizes[1])),
          offset(iterate(distance)),
          left(entries.viewed(sizes).at({row, block, 0, offset})),
          right(entries.viewed(sizes).at({row, block, 1, offset})) {}

    Sizes sizes;
    Index row;
    Index block;
    Index offset;
    Entries left;
    Entries right;
  };

  Size rows() const { return Shape{.output = other_axes_}.elements(); }

  Indices with_position(const Index& on_axis) const {
    Indices element = row_;
    element.insert(element.begin() + static_cast<ptrdiff_t>(axis_), on_axis);
    return element;
  }

  Entries current() const {
    Shape shape{.output = other_axes_};
    shape.output.emplace_back(width_);
    return {slots_.temp(text("keys", step_), shape, key_type_), slots_.temp(text("tags", step_), shape)};
  }

  // For each side of a pair and each offset in a block: 1 if it takes the entry that comes first, and else
  // -1. A merge needs one list that ascends and one that descends, so the second half of the lists do.
  Place directions_of(int64_t lists) const {
    const Place directions = slots_.temp(text("directions", step_), {.output = {2, width_ / 2}});
    const Sizes sizes{2, width_ / 2 / lists, lists};
    const Indices at = iterate(sizes);
    const Expr descends = 2 * position(at[2]) >= lists;
    directions.viewed(sizes).at(at) = select(descends == position(at[0]), 1.0, -1.0);
    return directions;
  }

  void order_pairs(int64_t distance, const Place& directions) {
    const Pairs pairs(current(), rows(), width_, distance);
    const Index side = iterate(2);
    const Expr takes_right = pairs.left.lag_behind(pairs.right) * directions(side, pairs.offset) > 0;
    ++step_;
    const Entries next = current().viewed(pairs.sizes).at({pairs.row, pairs.block, side, pairs.offset});
    next.choose(takes_right, pairs.right, pairs.left);
  }

  void keep_first_of_pairs(int64_t distance) {
    const Pairs pairs(current(), rows(), width_, distance);
    ++step_;
    width_ /= 2;
    const Entries next =
        current().viewed({rows(), width_ / distance, distance}).at({pairs.row, pairs.block, pairs.offset});
    next.choose(pairs.left.lag_behind(pairs.right) > 0, pairs.right, pairs.left);
  }

  const Slots& slots_;
  size_t axis_;
  int64_t length_;
  int64_t padded_length_;
  ElementType key_type_;
  Row other_axes_;
  Indices row_;    // Runs over the other axes.
  int64_t width_;  // Of a row, in the current step.
  int step_ = 0;
};

// The positions of the first `count` elements in sorted order, or of all.
Tensor sorted_positions(OpCall call, const Tensor& t, const SortOptions& options,
                        std::optional<int64_t> count) {
  const size_t along = call.axis(t, options.axis);
  const Size length = t.sizes()[along];
  if (!length.is_number())
    call.fail(text("the size of axis ", options.axis, " is ", to_string(length), ", but must be a number"));
  call.require_at_most(text("the size of axis ", options.axis), length, max_positions);
  const int64_t wanted = count.value_or(length.number());
  call.require_at_least("k", wanted, 0);
  call.require_at_most("k", wanted, length);

  // Gradient accumulation must know if samples depend on each other.
  const bool mixes_samples = along == 0 && !t.shape().batch.empty();
  const OpTraits traits = mixes_samples ? OpTraits{.combines = OpTraits::Combines::in_place} : OpTraits{};
  const auto forward = [&](const Slots& s) {
    SortingNetwork network(s, t, along);
    network.load(options.descending);
    network.keep_best_groups(wanted);
    network.sort_first(wanted);
    network.write_positions(s.v2);
  };
  return call.make({.operands = {t, places_in_list(t.graph(), wanted)},
                    .shape = t.shape().replaced(options.axis, {wanted}),
                    .type = ElementType::i32,
                    .forward = forward,
                    .traits = traits});
}

}  // namespace

Tensor argsort(const Tensor& t, const SortOptions& options, Where where) {
  return sorted_positions({"argsort", {t}, where}, t, options, std::nullopt);
}

Sorted sort(const Tensor& t, const SortOptions& options, Where where) {
  const Tensor indices = sorted_positions({"sort", {t}, where}, t, options, std::nullopt);
  return {.values = gather(t, options.axis, indices, where), .indices = indices};
}

Sorted topk(const Tensor& t, int64_t k, const TopkOptions& options, Where where) {
  const SortOptions order{.axis = options.axis, .descending = options.largest};
  const Tensor indices = sorted_positions({"topk", {t}, where}, t, order, k);
  return {.values = gather(t, options.axis, indices, where), .indices = indices};
}

}  // namespace graft
