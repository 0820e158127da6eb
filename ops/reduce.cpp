#include "ops/reduce.h"

#include "ops/detail/centring.h"
#include "ops/detail/positions.h"

namespace graft {
namespace {

using namespace detail;
using Combines = OpTraits::Combines;

// An operator's slots, with the operand's at an element and the result's at that element's group.
struct Reducing {
  Reducing(const Slots& whole, const Grouping& grouping)
      : s(whole),
        by(grouping),
        x(s.v1.at(by.element)),
        x_grad(s.g1.at(by.element)),
        result(s.v.at(by.group)),
        g(s.g.at(by.group)) {}

  Place per_group(const std::string& name) const { return s.temp(name, by.shape).at(by.group); }

  const Slots& s;
  const Grouping& by;
  Place x;
  Place x_grad;
  Place result;
  Place g;  // The result's gradient.
};

using ReducingCode = std::function<void(const Reducing&)>;

Tensor reduction(const std::string& name, Combines combines, const Tensor& t, const ReduceOptions& options,
                 Where where, const ReducingCode& forward, const ReducingCode& backprop) {
  const OpCall call(name, {t}, where);
  const Grouping by(call, t, options);
  return call.make({.shape = by.shape,
                    .forward = [&](const Slots& s) { forward({s, by}); },
                    .backprop = [&](const Slots& s) { backprop({s, by}); },
                    .traits = {.combines = combines}});
}

// A reduction that is one accumulator. It keeps the operand's type, and its backprop is derived.
Tensor accumulation(const std::string& name, Combines combines, const Tensor& t, const ReduceOptions& options,
                    Where where, const ReducingCode& forward) {
  const OpCall call(name, {t}, where);
  const Grouping by(call, t, options);
  return call.make({.shape = by.shape,
                    .type = t.type(),
                    .forward = [&](const Slots& s) { forward({s, by}); },
                    .traits = {.combines = combines}});
}

enum class Direction : uint8_t { forwards, backwards };
enum class Extreme : uint8_t { largest, smallest };

Tensor first_extreme(const std::string& name, const Tensor& t, int axis, Extreme extreme, Where where) {
  OpCall call(name, {t}, where);
  const Grouping by(call, t, {.axes = {axis}});
  call.require_at_least("the axis's size", by.count, 1);
  call.require_at_most("the axis's size", by.count, max_positions);
  const auto forward = [&](const Slots& s) {
    const Reducing r(s, by);
    const Place best = s.temp("best", by.shape, t.type()).at(by.group);
    if (extreme == Extreme::largest) {
      best.max_with(r.x);
    } else {
      best.min_with(r.x);
    }
    const Index along = by.element[call.axis(t, axis)];
    const Place first = r.per_group("first").min_with(position_if_best(r.x, best, along));
    r.result = first;
  };
  return call.make({.shape = by.shape, .type = ElementType::i32, .forward = forward});
}

// A power of 2 that brings numbers up to this size to where their squares neither overflow nor vanish.
Expr scale_for_squares(const Expr& largest) {
  constexpr double huge = 0x1p40;  // Its square leaves f32 room for a sum of 2^48 such.
  constexpr double tiny = 1 / huge;
  const Expr unless_huge = select(largest < tiny, huge * huge, 1);
  return select(largest > huge, tiny * tiny, unless_huge);
}

// What rounding takes from a + b: Knuth's two-sum. An infinite sum has lost nothing.
Expr rounding_error(const Expr& a, const Expr& b) {
  const Expr sum = a + b;
  const Expr b_part = sum - a;
  const Expr a_part = sum - b_part;
  return select(is_finite(sum), (a - a_part) + (b - b_part), 0);
}

// Adds a term to a running sum, and gives that. What rounding takes is carried on to the next term, so the
// error does not grow with their number.
Place add_to_running_sum(const Slots& s, const Grouping& by, const std::string& name, const Expr& term) {
  if (holds_integers(term.type())) return s.temp(name, by.shape, term.type()).at(by.group) += term;
  const auto per_group = [&](const std::string& part) { return s.temp(name + part, by.shape).at(by.group); };
  const Place total = per_group("");
  const Place lost = per_group("_lost");
  const Place owed = per_group("_owed") = lost + rounding_error(total, term);
  const Place rounded = per_group("_rounded") = total + term;
  lost = rounding_error(rounded, owed);
  return total = rounded + owed;
}

}  // namespace

Tensor sum(const Tensor& t, const ReduceOptions& options, Where where) {
  return accumulation("sum", Combines::by_sum, t, options, where, [](const Reducing& r) { r.result += r.x; });
}

Tensor mean(const Tensor& t, const ReduceOptions& options, Where where) {
  const auto forward = [](const Reducing& r) {
    const Place total = r.per_group("sum") += r.x;
    r.result = total / r.by.count;
  };
  const auto backprop = [](const Reducing& r) { r.x_grad += r.g * (1 / Expr(r.by.count)); };
  return reduction("mean", Combines::by_mean, t, options, where, forward, backprop);
}

Tensor max(const Tensor& t, const ReduceOptions& options, Where where) {
  return accumulation("max", Combines::nonlinearly, t, options, where,
                      [](const Reducing& r) { r.result.max_with(r.x); });
}

Tensor min(const Tensor& t, const ReduceOptions& options, Where where) {
  return accumulation("min", Combines::nonlinearly, t, options, where,
                      [](const Reducing& r) { r.result.min_with(r.x); });
}

Tensor logsumexp(const Tensor& t, const ReduceOptions& options, Where where) {
  const auto forward = [](const Reducing& r) {
    const Place peak = r.per_group("peak").max_with(r.x);
    // An infinite peak, taken from itself, would give NaN.
    const Place shift = r.per_group("shift") = select(is_finite(peak), peak, 0);
    const Place total = r.per_group("total") += exp(r.x - shift);
    r.result = log(total) + shift;
  };
  // Not from the result: far from 0, the logarithm is rounded away in that.
  const auto backprop = [](const Reducing& r) {
    r.x_grad += nonzero_mul(r.g, exp(r.x - r.per_group("shift")) / r.per_group("total"));
  };
  return reduction("logsumexp", Combines::nonlinearly, t, options, where, forward, backprop);
}

Tensor l2_norm(const Tensor& t, const ReduceOptions& options, Where where) {
  const auto forward = [](const Reducing& r) {
    const Place largest = r.per_group("largest").max_with(abs(r.x));
    const Place scale = r.per_group("scale") = scale_for_squares(largest);
    const Expr scaled = r.x * scale;
    const Place squares = r.per_group("squares") += scaled * scaled;
    r.result = sqrt(squares) / scale;
  };
  const auto backprop = [](const Reducing& r) {
    r.x_grad += nonzero_mul(r.g, select(r.result, r.x / r.result, 0));
  };
  return reduction("l2_norm", Combines::nonlinearly, t, options, where, forward, backprop);
}

Tensor variance(const Tensor& t, const VarianceOptions& options, Where where) {
  const auto divisor = [&](const Reducing& r) { return relu(r.by.count - options.correction); };
  const auto forward = [&](const Reducing& r) {
    const Centring centring(r.s, r.by);
    centring.measure();
    // A third pass gives 0 for equal values of any size.
    const Place squares = r.per_group("exact_squares") += centring.deviation() * centring.deviation();
    r.result = squares / divisor(r);
  };
  const auto backprop = [&](const Reducing& r) {
    r.x_grad += nonzero_mul(r.g, Centring(r.s, r.by).deviation() * (2 / divisor(r)));
  };
  return reduction("variance", Combines::nonlinearly, t,
                   {.axes = options.axes, .keep_axes = options.keep_axes}, where, forward, backprop);
}

Tensor argmax(const Tensor& t, int axis, Where where) {
  return first_extreme("argmax", t, axis, Extreme::largest, where);
}
Tensor argmin(const Tensor& t, int axis, Where where) {
  return first_extreme("argmin", t, axis, Extreme::smallest, where);
}

Tensor cumsum(const Tensor& t, int axis, Where where) {
  const OpCall call("cumsum", {t}, where);
  const Grouping by(call, t, {.axes = {axis}});
  const auto accumulate = [&](const Slots& s, const Place& to, const Place& from, Direction direction) {
    const bool is_backwards = direction == Direction::backwards;
    const auto step = [&](const Tensor& counter) {
      const Index position = is_backwards ? Index(by.count - 1) - lookup(counter) : lookup(counter);
      const Indices element = replaced(by.element, call.axis(t, axis), {position});
      to.at(element) += add_to_running_sum(s, by, is_backwards ? "after" : "before", from.at(element));
    };
    t.graph().loop(by.count, step, where);
  };
  return call.make({.shape = t.shape(),
                    .type = t.type(),
                    .forward = [&](const Slots& s) { accumulate(s, s.v, s.v1, Direction::forwards); },
                    .backprop = [&](const Slots& s) { accumulate(s, s.g1, s.g, Direction::backwards); },
                    .traits = {.combines = Combines::in_place}});
}

}  // namespace graft
