#include "ops/detail/checked_values.h"

#include "framework/runtime/faults.h"

namespace graft::detail {

// Every backend checks its lookups. So a failed test looks past the end of a table that bears the message.
Tensor checked_values(const OpCall& call, const Tensor& t, const std::function<Expr(const Expr&)>& passes,
                      const std::string& fault) {
  const Tensor table = make_op(t.graph(),
                               {.name = text(runtime::check_role, call.message(fault)),
                                .shape = Shape{.output = {1}},
                                .type = t.type(),
                                .forward = [](const Slots& s) { s.v = 0; }},
                               call.where());
  const Indices element = iterate(t.sizes());
  const auto forward = [&](const Slots& s) {
    const Place any_fails = s.temp("any_fails", {}).max_with(select(passes(s.v1.at(element)), 0, 1));
    const Place entry = s.temp("entry", {}, ElementType::i32) = any_fails > 0;  // Of no elements, -inf.
    const Place zero = s.temp("zero", {}, t.type()) = s.v2(lookup(entry));
    s.v.at(element) = s.v1.at(element) + zero;
  };
  return make_op({.name = "checked",
                  .operands = {t, table},
                  .shape = t.shape(),
                  .type = t.type(),
                  .grad = GradSpec::prohibit,
                  .forward = forward},
                 call.where());
}

Tensor checked_lengths(const OpCall& call, const std::string& what, const Tensor& lengths,
                       const Size& longest) {
  const auto passes = [&](const Expr& length) {
    return (length >= 0) * (length <= longest) * (length == floor(length));
  };
  return checked_values(
      call, lengths, passes,
      text("one of ", what, " '", lengths.name(), "' is out of range: each must be a whole ",
           "number from 0 to the padded length, ", to_string(longest)));
}

}  // namespace graft::detail
