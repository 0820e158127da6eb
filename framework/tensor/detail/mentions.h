#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// Lists all that code and records refer to, with repeats. An id that is added to a step or a record must be
/// added here too, or what it names may be freed.
class Mentions {
 public:
  /// Asked before looking into a statement, a term or any other part that several owners may share.
  using Enters = std::function<bool(const void* part, long owners)>;

  explicit Mentions(Enters enters = {}) : enters_(std::move(enters)) {}

  void add(const Steps& steps);
  void add(const Gathered& gathered);
  void add(const TensorRecord& record);
  void add(const ScopeRecord& scope);

  std::vector<TensorId> handles;  ///< One for each `Tensor` that was met.
  std::vector<TensorId> tensors;  ///< Those that are named by id alone.
  std::vector<shape::ShapeId> shapes;
  std::vector<shape::ConstraintId> constraints;
  std::vector<ScopeId> scopes;
  std::set<std::string> symbols;  ///< Of sizes in the code itself, not of those in its shapes.

 private:
  template <class Part>
  void add(const std::shared_ptr<Part>& part);
  void add(const std::optional<TensorId>& id);
  void add(const std::vector<TensorId>& ids);
  void add(const Size& size);
  void add(const Iterator& iterator);
  void add(const std::vector<IndexTerms>& indices);
  void add(const Ref& ref);
  void add(const Term& term);
  void add(const Assign& assign);
  void add(const BlockStep& block);
  void add(const LoopStep& loop);
  void add(const WhenStep& when);
  void add(const CallStep& call);
  void add(const ExchangeStep& exchange);
  void add(const DefineStep& definition);
  void add(const LazyStep& lazy);
  void add(const LazyStep::Builder& builder);
  void add(const ForwardStep& forward);
  void add(const ZeroGradsStep& zero);
  void add(const BackpropStep& backprop);
  void add(const ExpectationStep& expectation);

  Enters enters_;
};

}  // namespace graft::detail
