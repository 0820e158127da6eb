#include "ops/rope.h"

#include "ops/detail/axes.h"

namespace graft {

Tensor rope(const Tensor& x, const RopeOptions& options, Where where) {
  detail::OpCall call("rope", {x, options.offset, options.frequencies}, where);
  call.require_rank_from(x, 2, "[..., positions, width]");
  if (!(options.base > 0)) call.fail(text("the base is ", options.base, ", but must be above 0"));
  const Size pairs = call.divided("the width", x.size(-1), 2);
  call.require_vector("the frequencies", options.frequencies, pairs);
  const Indices outer = iterate(x.shape().replaced(-1, {}).sizes());
  const Index pair = iterate(pairs);
  // The two features of a pair are neighbours, or else half the width apart.
  const Index left = options.interleaved ? 2 * pair : pair;
  const Index right = left + (options.interleaved ? Size(1) : pairs);

  const bool has_offset_for_each = options.offset && options.offset.rank() > 0;
  if (has_offset_for_each)
    call.require_rank_from(x, 3, "[n, ..., positions, width], as the offset is no scalar");
  const Expr offset = call.offset(options.offset, x.size(0), outer.front());

  const auto table = [&](const Slots& s, const std::string& name) {
    if (has_offset_for_each)
      return s.temp(name, {.output = {x.size(0), x.size(-2), pairs}})(outer.front(), outer.back(), pair);
    return s.temp(name, {.output = {x.size(-2), pairs}})(outer.back(), pair);
  };
  const auto turn = [&](const Place& to, const Place& from, const Expr& cosine, const Expr& sine) {
    to(left) += from(left) * cosine - from(right) * sine;
    to(right) += from(right) * cosine + from(left) * sine;
  };
  const auto forward = [&](const Slots& s) {
    const Expr frequency = options.frequencies ? Expr(options.frequencies.value()(pair))
                                               : pow(Expr(options.base), -position(pair) / pairs);
    const Expr angle = (position(outer.back()) + offset) * frequency;
    const Place cosine = table(s, "cos") = cos(angle);
    const Place sine = table(s, "sin") = sin(angle);
    turn(s.v.at(outer), s.v1.at(outer), cosine, sine);
  };
  const auto backprop = [&](const Slots& s) {
    turn(s.g1.at(outer), s.g.at(outer), table(s, "cos"), -table(s, "sin"));
  };
  return call.make({.shape = x.shape(), .forward = forward, .backprop = backprop});
}

}  // namespace graft
