#include "ops/detail/op_call.h"

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/tensor/open_shape.h"

namespace graft::detail {
namespace {

std::string quoted(const Tensor& t) { return text('\'', t.name(), '\''); }

}  // namespace

OpCall::OpCall(std::string name, const std::vector<Tensor>& operands, Where where)
    : name_(std::move(name)), where_(where) {
  if (operands.empty() || !operands[0]) fail("it got no tensor");
  std::ranges::copy_if(operands, std::back_inserter(operands_), [](const Tensor& t) { return bool(t); });
}

std::string OpCall::message(const std::string& fault) const {
  return text(name_, " (", to_string(where_), "): ", fault);
}

void OpCall::fail(const std::string& fault) const {
  const auto line = [](const Tensor& t) {
    return text("\n  ", quoted(t), "  ", to_string(known_shape(t)), "  from ", to_string(t.where()));
  };
  throw Error(message(fault) + join(operands_, "", line));
}

size_t OpCall::axis(const Tensor& t, int axis) const {
  const Shape shape = t.shape();
  const auto rank = static_cast<int>(shape.rank());
  if (axis < -rank || axis >= rank) fail(text(quoted(t), " has no axis ", axis));
  return shape.position(axis);
}

void OpCall::require_rank(const Tensor& t, size_t rank, const std::string& layout) const {
  if (t.rank() != rank) fail(text(quoted(t), " must be ", layout));
}

void OpCall::require_rank_from(const Tensor& t, size_t lowest, const std::string& layout) const {
  require_rank(t, std::max(t.rank(), lowest), layout);
}

void OpCall::require_integers(const Tensor& t) const {
  if (holds_floats(t.type())) fail(quoted(t) + " must hold integers");
}

void OpCall::require_fraction(const std::string& what, double number) const {
  const bool is_inside = number >= 0 && number <= 1;
  if (!is_inside) fail(text(what, " is ", number, ", but must be from 0 to 1"));
}

Expr OpCall::offset(const Tensor& symbol) const {
  if (!symbol) return 0;
  require_integers(symbol);
  require_rank(symbol, 0, "a scalar");
  return symbol;
}

Expr OpCall::offset(const Tensor& positions, const Size& samples, const Index& sample) {
  if (!positions || positions.rank() == 0) return offset(positions);
  require_integers(positions);
  require_rank(positions, 1, "a scalar, or [n]");
  require_equal("the number of offsets", positions.size(0), samples);
  return positions.value()(sample);
}

void OpCall::require_equal(const std::string& what, const Size& size, const Size& expected) {
  if (size == expected) return;
  if ((size - expected).is_number()) {
    fail(text(what, " is ", to_string(size), ", but must be ", to_string(expected)));
  }
  requirements_.push_back(
      {.left = size, .relation = Requirement::Relation::equal, .right = expected, .what = what});
}

void OpCall::require_at_most(const std::string& what, const Size& size, const Size& limit) {
  if (const Size excess = size - limit; !excess.is_number()) {
    requirements_.push_back(
        {.left = size, .relation = Requirement::Relation::at_most, .right = limit, .what = what});
  } else if (excess.number() > 0) {
    fail(text(what, " is ", to_string(size), ", but must be at most ", to_string(limit)));
  }
}

void OpCall::require_at_least(const std::string& what, const Size& size, const Size& limit) {
  if (const Size lack = limit - size; !lack.is_number()) {
    require_at_most(text("what ", what, " lacks of ", to_string(limit)), lack, 0);
  } else if (lack.number() > 0) {
    fail(text(what, " is ", to_string(size), ", but must be at least ", to_string(limit)));
  }
}

Size OpCall::divided(const std::string& what, const Size& size, const Size& groups) {
  require_at_least("the number of groups", groups, 1);
  Size each = size / groups;
  const Size rest = size - each * groups;
  if (rest.is_number() && rest != 0)
    fail(text(what, " (", to_string(size), ") cannot be split into ", to_string(groups), " equal parts"));
  require_equal(text("the remainder of ", what, " in ", to_string(groups), " groups"), rest, 0);
  return each;
}

void OpCall::require_vector(const std::string& what, const Tensor& t, const Size& length) {
  if (!t) return;
  suggest_sizes(t, {length});
  require_rank(t, 1, text('[', to_string(length), ']'));
  require_equal("the size of " + what, t.size(0), length);
}

Tensor OpCall::make(OpSpec spec) const {
  spec.type = arithmetic_type(spec.type);
  return make_of_its_type(std::move(spec));
}

Tensor OpCall::rearrange(OpSpec spec) const {
  return spec.type == ElementType::boolean ? make_of_its_type(std::move(spec)) : make(std::move(spec));
}

Tensor OpCall::make_of_its_type(OpSpec spec) const {
  spec.name = name_;
  if (spec.operands.empty()) spec.operands = operands_;
  spec.requirements = requirements_;
  return make_op(spec, where_);
}

void copy(const Slots& s) { s.v = s.v1; }
void multiply_add(const Slots& s) { s.v += s.v1 * s.v2; }

}  // namespace graft::detail
