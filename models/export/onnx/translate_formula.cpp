// Turns a statement's right side into nodes that compute it for all iterations at once. Each part has axes
// only for the iterators that it depends on, and ONNX broadcasts the rest.
//
//   x[b, i] * exp(s[b])      =>      Mul(x, Reshape(Exp(s), [n, 1]))
#include "models/export/onnx/translate_formula.h"

#include <limits>
#include <utility>
#include <vector>

#include "framework/ir/integers.h"
#include "models/export/onnx/casts.h"
#include "models/export/onnx/layout.h"
#include "models/export/onnx/translate_operation.h"

namespace graft::to_onnx {
namespace {

using ir::Op;

// Graft's random numbers are never 0, which ONNX's can be.
Spread draw(const Formula& formula, Reads& reads) {
  Net& net = reads.space().net();
  const Value like = expand(net, net.number(0), formula.access.view());
  const Attributes attributes{{"low", std::numeric_limits<float>::min()},
                              {"seed", static_cast<float>(formula.number)}};
  const Value numbers = net.add_here("RandomUniformLike", like, attributes);
  return reads.load(formula.access, numbers);
}

}  // namespace

Spread translate_formula(const Formula& formula, Reads& reads) {
  const Space& space = reads.space();
  if (formula.is_number()) return space.number(formula.number);
  if (formula.size) return space.size(*formula.size);
  if (formula.op == Op::load) return reads.load(formula.access);
  if (formula.op == Op::position) return reads.position(formula.position);
  if (formula.op == Op::random) return draw(formula, reads);
  std::vector<Spread> args;
  const Type type = formula.on_integers ? Type::i64 : Type::f32;
  for (size_t i = 0; i < formula.args.size(); ++i) {
    const Formula& arg = formula.args[i];
    const bool is_integer = formula.on_integers && ir::is_value_argument(formula.op, i);
    args.push_back(is_integer ? translate_formula_as(type, arg, reads) : translate_formula(arg, reads));
  }
  return translate_operation(space, formula.op, std::move(args), type);
}

Spread translate_formula_as(Type type, const Formula& formula, Reads& reads) {
  const Space& space = reads.space();
  if (formula.is_number()) return {.value = typed_number(space.net(), formula.number, type)};
  return space.as(type, translate_formula(formula, reads));
}

}  // namespace graft::to_onnx
