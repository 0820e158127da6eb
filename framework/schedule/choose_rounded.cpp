// Chooses which of the values that wait for backprop it may read rounded to bf16.
//
// Rounding a factor of a gradient adds a little noise, which differs from element to element. These values
// would do worse, and stay exact:
//
//   y = h + skip                       it reaches a result that is no gradient
//   x.grad = g * scale[row]            a statistic: its error would be the same in a whole row
//   x.grad = g * exp(x - peak)         a difference, such as that of logits, may cancel all that is left
//   x.grad = g * (x == largest)        a comparison would fail, or find ties; one with 0 is safe
//   x.grad = g / (1 - x)               a divisor might become 0, as might the argument of a logarithm
//   table.grad[floor(x)] += g          a whole number would jump to its neighbour
//   x.grad = g * cos(x)                an angle needs its fraction, however large it is
//
// So does all that they are computed from again. Only vector code and matmuls read bf16 at no cost, so the
// operands of convolutions, attention and loops stay exact too.
#include "framework/schedule/choose_rounded.h"

#include <algorithm>

#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/liveness.h"
#include "framework/ir/product.h"

namespace graft::scheduler {
namespace {

using namespace ir;

bool is_the_number_0(const Expr& expr) { return expr.is_constant() && expr.number == 0; }

class ExactValues {
 public:
  ExactValues(const Program& program, size_t turn)
      : nodes_(program.nodes), holds_gradient_(nodes_.size(), false), is_exact_(nodes_.size(), false) {
    for (const NodeId node : nodes_.ids()) holds_gradient_[node] = nodes_[node].is_gradient;
    iter(program.code, [&](const Assignment& assignment) { follow_gradients(assignment); });

    for (const NodeId node : nodes_that_calls_reach(program.code)) keep_exact(node);
    // From the end, so that a statement's readers come before it.
    for (size_t position = program.code.size() - 1; position > turn; --position)
      look_at(program.code[position]);
  }

  bool may_round(NodeId node) const { return !is_exact_[node] && !holds_gradient_[node]; }

 private:
  template <class Part>
  bool names_gradient(const Part& part) const {
    return any_part(part, [&](const NodeId& node) -> bool { return holds_gradient_[node]; });
  }

  // Backprop's own temporaries count as gradients. A parameter that has been updated does not.
  void follow_gradients(const Assignment& assignment) {
    const NodeId target = assignment.target.node;
    if (nodes_[target].storage == Storage::temporary && names_gradient(assignment.value))
      holds_gradient_[target] = true;
  }

  template <class Part>
  void keep_exact(const Part& part) {
    iter(part, [&](const NodeId& node) { is_exact_[node] = true; });
  }

  bool needs_exact_result(const Assignment& assignment) const {
    const NodeId target = assignment.target.node;
    if (holds_integers(nodes_[target].type)) return true;
    if (holds_gradient_[target]) return false;
    return is_exact_[target] || nodes_[target].storage != Storage::temporary;
  }

  bool magnifies_rounding(const Expr& expr) const {
    if (is_comparison(expr.op))
      return !is_the_number_0(expr.left()) && !is_the_number_0(expr.right()) && !names_gradient(expr);
    switch (expr.op) {
      case Op::sin:
      case Op::cos:
      case Op::floor:
      case Op::round:
      case Op::floor_divide:
      case Op::remainder:
      case Op::log:
      case Op::log1p:
        return true;
      case Op::pow:  // Unless it is sure not to divide.
        return !expr.right().is_constant() || expr.right().number < 0;
      case Op::sub:
        return !expr.left().is_constant() && !expr.right().is_constant() && !names_gradient(expr);
      default:
        return false;
    }
  }

  void look_at(const Statement& statement) {
    const auto* assignment = statement.as<Assignment>();
    if (assignment == nullptr || assignment->engine != Engine::vector || needs_exact_result(*assignment))
      return keep_exact(statement);

    // A product reads each element many times, but each sum has many different ones.
    const bool is_product =
        as_product(*assignment, nodes_) && !is_injective(assignment->target, assignment->space);
    const auto is_statistic = [&](const Expr& expr) {
      return expr.is_load() && !is_product &&
             points_used(expr.access, assignment->space) < product(assignment->space);
    };
    iter(assignment->value, [&](const Expr& expr) {
      if (is_statistic(expr) || magnifies_rounding(expr)) keep_exact(expr);
      if (expr.op == Op::div) keep_exact(expr.right());
    });
  }

  const Nodes& nodes_;
  PerNode<bool> holds_gradient_;
  PerNode<bool> is_exact_;
};

}  // namespace

std::vector<NodeId> choose_rounded(const Program& program, const Uses& uses, const WaitingValues& waiting) {
  const ExactValues exact(program, waiting.turn);
  std::vector<NodeId> chosen = waiting.nodes;
  std::erase_if(chosen, [&](NodeId node) {
    const Node& value = program.nodes[node];
    const Use* const last_write = uses.last_write(node);
    const bool is_finished = last_write != nullptr && last_write->position <= waiting.turn;
    return !is_finished || !holds_full_floats(value.type) || waiting.is_small(value) ||
           !exact.may_round(node);
  });
  return chosen;
}

}  // namespace graft::scheduler
