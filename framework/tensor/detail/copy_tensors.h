#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "framework/tensor/detail/copy_code.h"

namespace graft::detail {

/// Makes the tensors of a scan's or a function's body again, in the current scope, from other arguments of
/// the same shapes. At the same counters, the copies draw the same random numbers.
class TensorCopier {
 public:
  /// An error's message starts with `failure`, and goes on with the reason.
  TensorCopier(GraphState& state, std::string failure) : state_(state), failure_(std::move(failure)) {}

  /// From now on, the tensors of this scope are copied. Any others stand for themselves.
  void enter(ScopeId body) { bodies_.insert(body); }
  /// Forgets a function's body and its copies.
  void leave(ScopeId body);
  bool is_in_body(ScopeId scope) const;

  /// Later copies read `copy` in place of the tensor.
  void replace(TensorId id, const Tensor& copy);
  /// Copies the tensors and all that they need, unless that was done before.
  std::vector<Tensor> copy(const std::vector<TensorId>& wanted);
  bool has_copy(TensorId id) const { return copy_of(id) != id; }
  /// The steps, on the copies that were made so far.
  Steps on_copies(const Steps& steps) const { return renamed(state_, steps, copies_); }

  [[noreturn]] void fail(const std::string& reason) const { throw Error(failure_ + reason); }

 private:
  TensorId copy_of(TensorId id) const;
  std::optional<TensorId> copy_of(const std::optional<TensorId>& id) const;
  std::set<TensorId> find_missing(std::vector<TensorId> pending, std::set<ScopeId>& inner_scopes) const;
  void add_scopes(const std::set<ScopeId>& inner_scopes);
  void add_without_code(TensorId id);
  void copy_code(const TensorRecord& model, TensorRecord& record);
  void move_to_new_scopes(Steps& steps) const;

  GraphState& state_;
  std::string failure_;
  std::set<ScopeId> bodies_;
  std::map<Array, Array> copies_;
  std::map<ScopeId, ScopeId> scope_copies_;
};

}  // namespace graft::detail
