// Translates assignment code to ONNX, statement by statement. The steps, each in its file under onnx/:
//
//   refusals               names an operator that has no translation
//   drop_unread            leaves out what only backprop would read
//   translate_loop         turns a loop into a Loop node
//   translate_assignment   turns a statement into nodes, with the help of
//     standard_functions     a softmax, a layer norm or a GELU as the usual nodes
//     statement_of           the statement's indices, with sizes that are still symbols
//     match_matmul           a sum of products as one node
//     match_windows          a convolution or a pooling as one node
//     translate_formula      any other right side, from read_elements and translate_operation
//     write_elements         the left side
//   encode                 writes the file
//
// `Net` collects the nodes, `Context` knows what each tensor holds so far, and `Space` broadcasts and reduces
// over one statement's iterators.
#include "models/export/onnx.h"

#include <set>

#include "framework/base/error.h"
#include "framework/base/standard_floats.h"
#include "framework/tensor/gather/gather.h"
#include "models/export/onnx/drop_unread.h"
#include "models/export/onnx/encode.h"
#include "models/export/onnx/refusals.h"
#include "models/export/onnx/translate.h"

namespace graft {
namespace {

using detail::TensorId;
using to_onnx::Context;
using to_onnx::Variable;

void declare_input(Context& context, const Tensor& tensor) {
  const TensorId id = context.state.id_of(tensor);
  if (tensor.kind() == TensorKind::computed) {
    throw Error(text(context.state.describe(id), " is computed, so it cannot be an input"));
  }
  Variable variable(to_onnx::type_of(tensor.type()), tensor.sizes());
  variable.set(context.net, context.net.input(tensor.name(), variable.type(), variable.sizes()));
  context.variables.emplace(id, variable);
}

}  // namespace

void export_onnx(const std::vector<OnnxOutput>& outputs, const std::string& path,
                 const OnnxOptions& options) {
  const StandardFloats standard;
  if (outputs.empty()) throw Error("an ONNX model needs an output");
  const auto state = detail::Internals::state(outputs[0].tensor);
  std::vector<Tensor> tensors;
  std::set<TensorId> ids;
  for (const OnnxOutput& output : outputs) {
    tensors.push_back(output.tensor);
    ids.insert(state->id_of(output.tensor));
  }
  const detail::Gathered gathered = detail::gather(*state, {}, tensors);

  Context context{.state = *state};
  for (const Tensor& input : options.inputs) declare_input(context, input);
  for (const detail::Use& use : gathered.uses) {
    to_onnx::require_exportable(*state, use.tensor, options);
    if (to_onnx::is_history(*state, use.tensor)) context.collapsed.insert({use.tensor, 0});
    const bool is_input = state->tensors[use.tensor].kind == TensorKind::input;
    if (is_input && options.inputs.empty()) declare_input(context, state->handle(use.tensor));
  }
  to_onnx::translate_steps(context, to_onnx::drop_unread(gathered.steps, ids));
  for (const auto& [name, tensor] : outputs) {
    context.net.output(name, context.read(state->id_of(tensor), tensor.sizes()));
  }
  to_onnx::write_model(std::move(context.net).finish(), options.metadata, path);
}

}  // namespace graft
