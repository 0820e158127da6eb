#include "models/export/onnx.h"

#include "framework/base/error.h"
#include "framework/base/standard_floats.h"
#include "framework/tensor/gather/gather.h"
#include "models/export/onnx/encode.h"
#include "models/export/onnx/translate.h"

namespace graft {
namespace {

using namespace to_onnx;

void declare_input(Context& context, const Tensor& tensor) {
  const TensorId id = context.state.id_of(tensor);
  if (tensor.kind() == TensorKind::computed)
    throw Error(text(context.state.describe(id), " is computed, so it cannot be an input"));
  Variable variable(type_of(tensor.type()), tensor.sizes());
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
  for (const OnnxOutput& output : outputs) ids.insert(state->id_of(tensors.emplace_back(output.tensor)));
  const detail::Gathered gathered = detail::gather(*state, {}, tensors);

  Context context{*state};
  for (const Tensor& input : options.inputs) declare_input(context, input);
  for (const detail::Use& use : gathered.uses) {
    require_exportable(*state, use.tensor, options.allow_random);
    if (is_history(*state, use.tensor)) context.collapsed.insert({use.tensor, 0});
    if (options.inputs.empty() && state->tensors[use.tensor].kind == TensorKind::input)
      declare_input(context, state->handle(use.tensor));
  }
  translate(context, without_unread(gathered.steps, ids));
  for (const auto& [name, tensor] : outputs)
    context.net.output(name, context.read(state->id_of(tensor), tensor.sizes()));
  write_model(std::move(context.net).finish(), options.metadata, path);
}

}  // namespace graft
