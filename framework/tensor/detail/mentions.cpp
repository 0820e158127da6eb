#include "framework/tensor/detail/mentions.h"

#include <variant>

#include "framework/tensor/detail/scan_record.h"

namespace graft::detail {

template <class Part>
void Mentions::add(const std::shared_ptr<Part>& part) {
  if (part != nullptr && (!enters_ || enters_(part.get(), part.use_count()))) add(*part);
}

void Mentions::add(const std::optional<TensorId>& id) {
  if (id) tensors.push_back(*id);
}

void Mentions::add(const std::vector<TensorId>& ids) {
  tensors.insert(tensors.end(), ids.begin(), ids.end());
}

void Mentions::add(const Size& size) {
  if (size.is_number()) return;
  const std::vector<std::string> names = size.symbols();
  symbols.insert(names.begin(), names.end());
}

void Mentions::add(const Iterator& iterator) { add(iterator.extent); }

void Mentions::add(const std::vector<IndexTerms>& indices) {
  for (const IndexTerms& index : indices) {
    add(index.offset);
    for (const IndexTerms::Scaled& term : index.terms) {
      add(term.scale);
      add(term.iterator);
      add(term.lookup);
    }
  }
}

void Mentions::add(const Ref& ref) {
  handles.push_back(ref.id());
  add(ref.indices);
  for (const Size& size : ref.indexed) add(size);
  shapes.push_back(ref.rest);
  add(ref.slot_of);
}

void Mentions::add(const Term& term) {
  for (const TermPtr& arg : term.args) add(arg);
  if (term.size) add(*term.size);
  if (term.ref) add(*term.ref);
  add(term.indices);
}

void Mentions::add(const Assign& assign) {
  add(assign.target);
  add(assign.value);
  if (assign.logic) constraints.push_back(*assign.logic);
  for (const IteratorPtr& iterator : assign.iterators) add(iterator);
}

void Mentions::add(const BlockStep& block) { add(block.body); }

void Mentions::add(const LoopStep& loop) {
  scopes.push_back(loop.scope);
  tensors.push_back(loop.counter);
  add(loop.count);
  add(loop.body);
}

void Mentions::add(const WhenStep& when) {
  scopes.push_back(when.scope);
  tensors.push_back(when.condition);
  add(when.body);
}

void Mentions::add(const CallStep& call) {
  tensors.push_back(call.callee);
  add(call.arguments);
}

void Mentions::add(const ExchangeStep& exchange) {
  add(exchange.source);
  tensors.push_back(exchange.buffer);
}

void Mentions::add(const DefineStep& definition) {
  tensors.push_back(definition.function);
  add(definition.body);
}

void Mentions::add(const LazyStep& lazy) { add(lazy.builder); }

void Mentions::add(const LazyStep::Builder& builder) {
  scopes.push_back(builder.scope);
  if (builder.built) add(*builder.built);
}

void Mentions::add(const ForwardStep& forward) { tensors.push_back(forward.tensor); }

void Mentions::add(const ZeroGradsStep& zero) { tensors.push_back(zero.loss); }

void Mentions::add(const BackpropStep& backprop) {
  add(backprop.roots);
  if (backprop.within) scopes.push_back(*backprop.within);
  add(backprop.body);
}

void Mentions::add(const ExpectationStep& expectation) {
  tensors.push_back(expectation.loss);
  add(expectation.not_frozen);
  add(expectation.updated);
}

void Mentions::add(const Steps& steps) {
  for (const Step& step : steps) std::visit([&](const auto& kind) { add(kind); }, step);
}

void Mentions::add(const Gathered& gathered) {
  add(gathered.steps);
  for (const Use& use : gathered.uses) tensors.push_back(use.tensor);
}

void Mentions::add(const TensorRecord& record) {
  add(record.named_by);
  shapes.push_back(record.shape);
  scopes.push_back(record.scope);
  add(record.operands);
  add(record.owner);
  add(record.differentiates);
  add(record.stages);
  add(record.forward);
  add(record.backprop);
  shapes.insert(shapes.end(), record.views.begin(), record.views.end());
  if (record.scan != nullptr) for_each_tensor_in(*record.scan, [&](TensorId id) { tensors.push_back(id); });
  if (record.callable == nullptr) return;
  add(record.callable->parameters);
  scopes.push_back(record.callable->body_scope);
  if (record.callable->body) add(*record.callable->body);
}

void Mentions::add(const ScopeRecord& scope) {
  scopes.push_back(scope.parent);
  add(scope.counter);
  add(scope.function);
}

}  // namespace graft::detail
