#include "optim/detail/code_reads.h"

#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

std::string term_text(const Term& term, const Tensor& step) {
  if (term.op == ir::Op::constant) return term.size ? to_string(*term.size) : text(term.number);
  if (term.op == ir::Op::load) return term.ref->tensor.is(step) ? "step" : term.ref->tensor.name();
  const auto argument = [&](const TermPtr& arg) { return term_text(*arg, step); };
  return text(ir::op_info(term.op).name, '(', join(term.args, ", ", argument), ')');
}

std::vector<Tensor> handles_behind(GraphState& state, const std::vector<TensorId>& roots) {
  std::vector<Tensor> tensors;
  for (const TensorId id : reach(state, roots)) tensors.push_back(state.handle(id));
  return tensors;
}

bool is_unsaved_number(const Tensor& tensor) {
  return tensor.kind() == TensorKind::state && tensor.saved() == Saved::never && tensor.rank() == 0;
}

Stored& stored_of(const Tensor& tensor) {
  return *Internals::state(tensor)->tensors[Internals::id(tensor)].stored;
}

}  // namespace

std::vector<Tensor> tensors_behind(const Tensor& tensor) {
  return handles_behind(*Internals::state(tensor), {Internals::id(tensor)});
}

std::vector<Tensor> tensors_read_by(const Code& code) {
  std::vector<TensorId> read;
  for_each_assign(*Internals::steps(code), [&](const Assign& assign) {
    for_each_read(assign, [&](const Ref& ref) { read.push_back(ref.id()); });
  });
  return handles_behind(*Internals::state(code), read);
}

void save_scalars_with_training(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    if (!is_unsaved_number(tensor) || !holds_floats(tensor.type())) continue;
    // A `Graph::scalar` has a first value. The library's own unsaved state starts at zero.
    Stored& stored = stored_of(tensor);
    if (stored.init) stored.saved = Saved::with_training;
  }
}

void save_symbols_with_training(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    if (is_unsaved_number(tensor) && !holds_floats(tensor.type()))
      stored_of(tensor).saved = Saved::with_training;
  }
}

std::string formula_text(const Code& code, const Tensor& step) {
  std::vector<std::string> parts;
  const auto add = [&](const Assign& assign) { parts.push_back(term_text(*assign.value, step)); };
  for_each_assign(*Internals::steps(code), add);
  for (const Tensor& tensor : tensors_read_by(code)) {
    for_each_assign(Internals::state(tensor)->tensors[Internals::id(tensor)].forward, add);
    if (tensor.kind() == TensorKind::constant) parts.push_back(join(tensor.read(), " "));
  }
  return join(parts, "; ");
}

std::vector<double> numbers_in(const Code& code) {
  std::vector<double> numbers;
  for_each_assign(*Internals::steps(code), [&](const Assign& assign) {
    for_each_leaf(*assign.value, [&](const Term& leaf) {
      if (leaf.op == ir::Op::constant && !leaf.size) numbers.push_back(leaf.number);
    });
  });
  return numbers;
}

}  // namespace graft::detail
