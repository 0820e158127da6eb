#include "ops/detail/contraction.h"

#include <algorithm>
#include <limits>

#include "framework/shape/einsum_match.h"
#include "ops/detail/common_type.h"
#include "ops/detail/op_call.h"

namespace graft::detail {
namespace {

using Axes = std::vector<shape::AxisPattern>;
using Labels = std::vector<std::string>;

// The order is chosen before symbols are bound, so each is taken to be a typical batch.
constexpr int64_t assumed_symbol_value = 64;

struct Factor {
  Tensor tensor;
  Axes axes;
};

bool has(const Labels& labels, const std::string& label) {
  return std::ranges::find(labels, label) != labels.end();
}

// In order of appearance.
Labels labels_of(const Axes& axes, Labels labels = {}) {
  for (const auto& axis : axes) {
    for (const auto& term : axis.terms) {
      if (!has(labels, term.label)) labels.push_back(term.label);
    }
  }
  return labels;
}

// The result's shape, and then the operands'.
std::vector<OpenShape> infer_shapes(const OpCall& call, const shape::Logic& logic,
                                    const std::vector<Tensor>& operands) {
  if (const size_t count = logic.spec->patterns.size() - 1; count != operands.size()) {
    call.fail(text("the spec takes ", count, " operands, but got ", operands.size()));
  }
  shape::require_result_from_operands(*logic.spec);
  std::vector<OpenShape> shapes(1);
  for (const Tensor& operand : operands) shapes.push_back(OpenShape::exactly(operand.shape()));
  try {
    shape::infer(logic, shapes);
  } catch (const shape::Mismatch& fault) {
    call.fail(describe(
        fault, [&](size_t member) { return member == 0 ? "the result" : operands[member - 1].name(); }));
  }
  if (!shapes[0].is_closed()) call.fail("nothing determines the result's sizes");
  return shapes;
}

class Contraction {
 public:
  Contraction(const shape::EinsumMatch& match, const std::vector<Tensor>& operands, Where where)
      : match_(match), result_(match.expand(shape::result_member)), where_(where) {
    for (size_t i = 0; i < operands.size(); ++i)
      factors_.push_back({.tensor = operands[i], .axes = match.expand(shape::first_operand + i)});
  }

  Tensor build(const Shape& shape) {
    while (factors_.size() > 2) {
      const auto [a, b] = cheapest_pair();
      Axes axes;
      Shape partial;
      for (const std::string& label : labels_needed_after(a, b)) {
        axes.push_back(shape::AxisPattern::plain(label));
        partial.output.emplace_back(match_.size_of(label));
      }
      factors_[a] = {.tensor = contract(factors_[a], factors_[b], axes, partial), .axes = axes};
      factors_.erase(factors_.begin() + static_cast<ptrdiff_t>(b));
    }
    return contract(factors_[0], factors_[1], result_, shape);
  }

 private:
  Labels labels_of_pair(size_t a, size_t b) const {
    return labels_of(factors_[b].axes, labels_of(factors_[a].axes));
  }

  Labels labels_needed_after(size_t a, size_t b) const {
    Labels elsewhere = labels_of(result_);
    for (size_t i = 0; i < factors_.size(); ++i) {
      if (i != a && i != b) elsewhere = labels_of(factors_[i].axes, elsewhere);
    }
    Labels needed = labels_of_pair(a, b);
    std::erase_if(needed, [&](const std::string& label) { return !has(elsewhere, label); });
    return needed;
  }

  double volume(const Labels& labels) const {
    double points = 1;
    for (const std::string& label : labels) {
      const Size size = match_.size_of(label);
      SizeValues assumed;
      for (const std::string& symbol : size.symbols()) assumed[symbol] = assumed_symbol_value;
      points *= static_cast<double>(size.evaluate(assumed));
    }
    return points;
  }

  // A pair costs its multiplications, and at least one more for each element that it leaves to later steps.
  std::pair<size_t, size_t> cheapest_pair() const {
    std::pair<size_t, size_t> best{0, 1};
    double lowest = std::numeric_limits<double>::infinity();
    for (size_t a = 0; a < factors_.size(); ++a) {
      for (size_t b = a + 1; b < factors_.size(); ++b) {
        const double cost = volume(labels_of_pair(a, b)) + volume(labels_needed_after(a, b));
        if (cost < lowest) best = {a, b};
        lowest = std::min(lowest, cost);
      }
    }
    return best;
  }

  Tensor contract(const Factor& a, const Factor& b, const Axes& axes, const Shape& shape) const {
    OpCall call("einsum", {a.tensor, b.tensor}, where_);
    std::map<std::string, Index> iterators;
    const auto project = [&](const Axes& patterns, const Sizes& sizes) {
      Indices indices;
      for (const auto& pattern : patterns) {
        Index index = pattern.offset;
        for (const auto& term : pattern.terms) {
          const Size size = match_.size_of(term.label);
          const Index iterator = iterators.try_emplace(term.label, iterate(size)).first->second;
          index = index + term.scale * iterator;
          if (pattern.is_plain())
            call.require_equal(text("the size of '", term.label, '\''), sizes[indices.size()], size);
        }
        indices.push_back(index);
      }
      return indices;
    };
    const std::vector<Indices> projections{project(axes, shape.sizes()), project(a.axes, a.tensor.sizes()),
                                           project(b.axes, b.tensor.sizes())};
    return call.make({.shape = shape,
                      .projections = projections,
                      .type = common_type({a.tensor, b.tensor}),
                      .forward = multiply_add});
  }

  const shape::EinsumMatch& match_;
  Axes result_;
  Where where_;
  std::vector<Factor> factors_;
};

}  // namespace

Tensor contract_in_pairs(const std::string& spec, const std::vector<Tensor>& operands, Where where) {
  const shape::Logic logic = shape::Logic::parse(spec);
  const std::vector<OpenShape> shapes = infer_shapes(OpCall("einsum", operands, where), logic, operands);
  const shape::EinsumMatch match(logic, shapes);
  return Contraction(match, operands, where).build(shapes[0].closed());
}

}  // namespace graft::detail
