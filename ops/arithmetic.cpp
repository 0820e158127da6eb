#include "ops/arithmetic.h"

#include <algorithm>
#include <span>

#include "framework/base/error.h"
#include "framework/tensor/detail/term_types.h"
#include "framework/tensor/op.h"
#include "ops/detail/whole_number.h"

namespace graft {
namespace {

using Exprs = std::vector<Expr>;

// What a pointwise operator computes from its operands, be they tensors or numbers.
struct Rule {
  std::string name;
  Expr (*value)(const Exprs& x);
  // The gradient of each operand. Left out, they are derived.
  Exprs (*gradients)(const Exprs& x, const Slots& s) = nullptr;
  GradSpec grad = GradSpec::if_needed;
  bool gives_floats = false;  // Even from integers.
  size_t conditions = 0;      // How many of the first operands only choose among the others.
};

Expr number_of(const Operand& operand) {
  return operand.is_integral ? detail::whole_if_possible(*operand.number) : Expr(*operand.number);
}

// In an operator that gives integers, a comparison's 1s and 0s are read as integers.
Expr read_as(ElementType type, const Place& value) {
  const Tensor tensor = value.tensor();
  const bool converts =
      holds_integers(type) && holds_floats(tensor.type()) && detail::holds_truth_values(tensor);
  return converts ? value != 0 : Expr(value);
}

Exprs values_of(const std::vector<Operand>& operands, const Slots& s) {
  const ElementType type = s.v.tensor().type();
  Exprs values;
  size_t slot = 1;  // Only tensors have slots.
  for (const Operand& operand : operands) {
    if (operand.number) {
      values.push_back(number_of(operand));
    } else {
      values.push_back(read_as(type, s.value(slot++)));
    }
  }
  return values;
}

// Numbers and comparisons alone make no integers: `where(c, 1, 0)` is f32.
ElementType result_type(const Rule& rule, const std::vector<Operand>& operands) {
  const auto is_integer_tensor = [](const Operand& operand) {
    return !operand.number && holds_integers(operand.tensor.type());
  };
  const auto values = std::span(operands).subspan(rule.conditions);
  if (rule.gives_floats || std::ranges::none_of(values, is_integer_tensor)) return ElementType::f32;
  const auto is_bool_tensor = [](const Operand& operand) {
    return !operand.number && operand.tensor.type() == ElementType::boolean;
  };
  const bool only_chooses = rule.conditions > 0;
  if (only_chooses && std::ranges::all_of(values, is_bool_tensor)) return ElementType::boolean;
  Exprs examples;
  for (const Operand& operand : operands)
    examples.push_back(operand.number ? number_of(operand)
                                      : read_as(ElementType::i32, operand.tensor.value()));
  return rule.value(examples).type();
}

Tensor apply_rule(const Rule& rule, const std::vector<Operand>& operands) {
  const Where where = operands.back().where;
  OpSpec spec{.name = rule.name, .type = result_type(rule, operands), .grad = rule.grad};
  for (const Operand& operand : operands) {
    if (!operand.number) spec.operands.push_back(operand.tensor);
  }
  if (spec.operands.empty()) throw Error(text(rule.name, " (", to_string(where), "): it got no tensor"));
  spec.forward = [&](const Slots& s) { s.v = rule.value(values_of(operands, s)); };
  if (rule.gradients != nullptr) {
    spec.backprop = [&](const Slots& s) {
      const Exprs gradients = rule.gradients(values_of(operands, s), s);
      size_t slot = 1;
      for (size_t i = 0; i < operands.size(); ++i) {
        if (!operands[i].number) s.grad(slot++) += gradients[i];
      }
    };
  }
  return make_op(spec, where);
}

Tensor divide(const Operand& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return x[0] / x[1]; };
  const auto gradients = [](const Exprs& x, const Slots& s) { return Exprs{s.g / x[1], -s.g * s.v / x[1]}; };
  return apply_rule({.name = "div", .value = value, .gradients = gradients}, {a, b});
}

Tensor power(const Operand& base, const Operand& exponent) {
  const auto value = [](const Exprs& x) { return pow(x[0], x[1]); };
  const bool is_reciprocal = exponent.number && *exponent.number < 0;
  return apply_rule({.name = "pow", .value = value, .gives_floats = is_reciprocal}, {base, exponent});
}

Tensor compare(const std::string& name, const Tensor& a, const Operand& b, Expr (*test)(const Exprs&)) {
  return apply_rule({.name = name, .value = test, .grad = GradSpec::prohibit, .gives_floats = true}, {a, b});
}

}  // namespace

Tensor detail::add(const Operand& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return x[0] + x[1]; };
  const auto gradients = [](const Exprs&, const Slots& s) { return Exprs{s.g, s.g}; };
  return apply_rule({.name = "add", .value = value, .gradients = gradients}, {a, b});
}

Tensor detail::subtract(const Operand& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return x[0] - x[1]; };
  const auto gradients = [](const Exprs&, const Slots& s) { return Exprs{s.g, -s.g}; };
  return apply_rule({.name = "sub", .value = value, .gradients = gradients}, {a, b});
}

Tensor detail::multiply(const Operand& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return x[0] * x[1]; };
  const auto gradients = [](const Exprs& x, const Slots& s) { return Exprs{s.g * x[1], s.g * x[0]}; };
  return apply_rule({.name = "mul", .value = value, .gradients = gradients}, {a, b});
}

Tensor operator+(const Tensor& a, const Operand& b) { return detail::add(a, b); }
Tensor operator-(const Tensor& a, const Operand& b) { return detail::subtract(a, b); }
Tensor operator*(const Tensor& a, const Operand& b) { return detail::multiply(a, b); }
Tensor operator/(const Tensor& a, const Operand& b) { return divide(a, b); }
Tensor operator+(double a, const Operand& b) { return detail::add(a, b); }
Tensor operator-(double a, const Operand& b) { return detail::subtract(a, b); }
Tensor operator*(double a, const Operand& b) { return detail::multiply(a, b); }
Tensor operator/(double a, const Operand& b) { return divide(a, b); }

// With one argument, nothing can capture the caller's line, so the operand's stands in for it.
Tensor operator-(const Tensor& t) {
  return make_op({.name = "neg",
                  .operands = {t},
                  .type = arithmetic_type(t.type()),
                  .forward = [](const Slots& s) { s.v = -s.v1; },
                  .backprop = [](const Slots& s) { s.g1 -= s.g; }},
                 t.where());
}

Tensor pow(const Tensor& base, const Operand& exponent) { return power(base, exponent); }
Tensor pow(double base, const Operand& exponent) { return power(base, exponent); }

Tensor floor_divide(const Tensor& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return floor_divide(x[0], x[1]); };
  return apply_rule({.name = "floor_divide", .value = value}, {a, b});
}

Tensor remainder(const Tensor& a, const Operand& b) {
  const auto value = [](const Exprs& x) { return remainder(x[0], x[1]); };
  return apply_rule({.name = "remainder", .value = value}, {a, b});
}

Tensor maximum(const Tensor& a, const Operand& b) {
  return apply_rule({.name = "maximum", .value = [](const Exprs& x) { return max(x[0], x[1]); }}, {a, b});
}

Tensor minimum(const Tensor& a, const Operand& b) {
  return apply_rule({.name = "minimum", .value = [](const Exprs& x) { return min(x[0], x[1]); }}, {a, b});
}

Tensor operator<(const Tensor& a, const Operand& b) {
  return compare("less", a, b, [](const Exprs& x) { return x[0] < x[1]; });
}

Tensor operator<=(const Tensor& a, const Operand& b) {
  return compare("less_equal", a, b, [](const Exprs& x) { return x[0] <= x[1]; });
}

Tensor operator>(const Tensor& a, const Operand& b) {
  return compare("greater", a, b, [](const Exprs& x) { return x[0] > x[1]; });
}

Tensor operator>=(const Tensor& a, const Operand& b) {
  return compare("greater_equal", a, b, [](const Exprs& x) { return x[0] >= x[1]; });
}

Tensor equal(const Tensor& a, const Operand& b) {
  return compare("equal", a, b, [](const Exprs& x) { return x[0] == x[1]; });
}

Tensor not_equal(const Tensor& a, const Operand& b) {
  return compare("not_equal", a, b, [](const Exprs& x) { return x[0] != x[1]; });
}

Tensor where(const Tensor& condition, const Operand& yes, const Operand& no) {
  const auto value = [](const Exprs& x) { return select(x[0], x[1], x[2]); };
  return apply_rule({.name = "where", .value = value, .conditions = 1}, {condition, yes, no});
}

}  // namespace graft
