// Turns an operator's backprop for one operand into the forward code of a new tensor, a *gradient part*:
//
//   forward    t = exp(v1);  v = f(t)                   t2 = exp(v1)
//   backprop   g1 += g * h(t)                 =>        part += incoming * h(t2)
//
// The part's own backprop is derived as any operator's is, so it can be turned into parts again.
//
// A saved temporary such as t depends on the operand too. Read as it is, it would count as a constant, and
// the second derivative would be wrong. So the part computes it again, from statements that gradients flow
// through. The result v needs no copy, since its gradient flows on through the operator's backprop.
#include "framework/tensor/detail/gradient_part.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "framework/tensor/detail/copy_code.h"
#include "framework/tensor/detail/derive.h"
#include "framework/tensor/detail/linear_code.h"
#include "framework/tensor/detail/reach.h"
#include "framework/tensor/detail/record.h"
#include "framework/tensor/detail/refusal.h"
#include "framework/tensor/detail/shorten_terms.h"
#include "framework/tensor/gather/freezing.h"

namespace graft::detail {
namespace {

void append_steps(Steps& steps, Steps more) { std::ranges::move(more, std::back_inserter(steps)); }

class PartBuilder {
 public:
  PartBuilder(GraphState& state, TensorId op, TensorId operand, const Tensor& incoming)
      : state_(state), op_(op), operand_(operand), incoming_(incoming) {}

  Tensor build() {
    forward_ = without_state_updates(plain_code(state_.tensors[op_].forward));
    const Steps all_backprop = without_missing_gradients(plain_code(state_.tensors[op_].backprop));
    backprop_ = statements_for(all_backprop, {{operand_, Field::grad}});
    if (backprop_.empty()) return {};
    require_plain_arrays(all_backprop);
    find_varying_temporaries();
    recomputed_ = statements_for(forward_, temporaries_to_recompute());

    Tensor part = add_part();
    part_ = Internals::id(part);
    TensorRecord& record = state_.tensors[part_];
    record.forward = shorten_terms(state_, part_, copied_code());
    list_operands(record);
    record.has_grad = true;
    record.backprop = backprop_of_part();
    append_steps(record.forward, std::move(freezing_guards_));
    state_.roots.add_operator(record.operands, record.has_grad);
    return part;
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw Error(text("grad cannot go through ", state_.describe(op_), ", as ", reason));
  }

  // The statements and loops that a routine would have now.
  Steps plain_code(const Steps& steps) {
    Steps plain;
    for (const Step& step : steps) {
      if (std::holds_alternative<AssignPtr>(step)) {
        plain.push_back(step);
      } else if (const auto* block = std::get_if<BlockStep>(&step)) {
        if (applies(state_, *block)) {
          append_steps(plain, plain_code(block->body));
        } else {
          guard_against(*block);
        }
      } else if (const auto* loop = std::get_if<LoopStep>(&step)) {
        LoopStep copy = *loop;
        copy.body = plain_code(loop->body);
        plain.emplace_back(std::move(copy));
      } else if (const std::string* refusal = refusal_in(step)) {
        throw Error(*refusal);
      } else {
        fail("its code has a condition, a merge or lazy code");
      }
    }
    return plain;
  }

  // The part is made from one version of the code, so a routine that would run the other is refused.
  void guard_against(const BlockStep& other_version) {
    const std::string message =
        text("the parameters of ", state_.describe(op_),
             " were frozen or unfrozen after grad went through it, which changes what it "
             "computes: call grad afterwards");
    freezing_guards_.emplace_back(
        BlockStep{.body = {refusal_step(state_, message)}, .only_for = other_version.only_for});
  }

  // No gradient flows through state, so the part reads a staged value where the operator left it.
  Steps without_state_updates(const Steps& steps) const {
    return statements_where(
        steps, [&](const Assign& assign) { return state_.tensors[assign.target.id()].stored == nullptr; });
  }

  // A statement on a gradient that does not exist disappears, as it does from backprop. A frozen parameter's
  // stays.
  Steps without_missing_gradients(const Steps& steps) const {
    return statements_where(steps, [&](const Assign& assign) {
      const auto exists = [&](const Ref& ref) {
        return ref.field == Field::value || state_.tensors[ref.id()].has_grad;
      };
      bool all_exist = exists(assign.target);
      for_each_read(assign, [&](const Ref& ref) { all_exist &= exists(ref); });
      return all_exist;
    });
  }

  void require_plain_arrays(const Steps& all_backprop) const {
    for (const auto& [id, field] : arrays_read(backprop_)) {
      if (field == Field::grad && id < op_) fail("its backprop reads the gradient of an operand");
    }
    Arrays written = arrays_written(all_backprop);
    for (const auto& [id, field] : written) {
      if (id == op_) fail("its backprop writes its result, or that one's gradient");
    }
    written.merge(arrays_written(forward_));
    for (const auto& [id, field] : written) {
      const bool is_local = id > op_ && !state_.tensors[id].forward.empty();
      if (is_local) fail(text("its code writes ", state_.describe(id), ", which is no `temp` of its slots"));
    }
  }

  // Whether the operator's code made this tensor from one with a gradient. None flows through it.
  bool hides_gradient(TensorId id) const {
    if (id <= op_ || state_.tensors[id].forward.empty() || holds_integers(state_.tensors[id].type))
      return false;
    const auto has_grad = [&](TensorId each) { return state_.tensors[each].has_grad; };
    return std::ranges::any_of(reach(state_, {id}), has_grad);
  }

  // Whether the term changes smoothly with any tensor that has a gradient.
  bool varies(const Term& term) const {
    if (term.op == ir::Op::load) {
      const TensorId id = term.ref->id();
      return state_.tensors[id].has_grad || varying_.contains(array_of(*term.ref)) || hides_gradient(id);
    }
    for (size_t i = 0; i < term.args.size(); ++i) {
      const bool is_flat = ir::op_info(term.op).derivatives.at(i).kind == ir::Derivative::Kind::zero;
      if (!is_flat && varies(*term.args[i])) return true;
    }
    return false;
  }

  // In a loop, a statement may read what a later one writes, so this goes on until nothing is added.
  void find_varying_temporaries() {
    for (bool has_grown = true; has_grown;) {
      has_grown = false;
      for_each_assign(forward_, [&](const Assign& assign) {
        if (holds_floats(assign.target.type()) && varies(*assign.value))
          has_grown |= varying_.insert(array_of(assign.target)).second;
      });
    }
  }

  // The others, such as the positions of a pooling's winners, are read where the operator left them.
  Arrays temporaries_to_recompute() const {
    const Arrays saved = arrays_written(forward_);
    Arrays wanted = arrays_written(backprop_);
    for (const Array& array : arrays_read(backprop_)) {
      if (varying_.contains(array) || state_.tensors[array.first].has_grad) wanted.insert(array);
    }
    std::erase_if(wanted, [&](const Array& array) { return array.first <= op_ || !saved.contains(array); });
    return wanted;
  }

  Tensor add_part() {
    const TensorRecord& op = state_.tensors[op_];
    TensorRecord record{.role = "grad through " + op.role,
                        .named_by = op.name.empty() ? op.named_by : op_,
                        .where = op.where,
                        .operands = {op_},
                        .differentiates = op_};
    return state_.add(std::move(record), OpenShape::exactly(state_.shape_of(operand_)),
                      shape::ShapeKind::derived);
  }

  void add_temporaries_for(const Steps& steps, std::map<Array, Array>& replacements) {
    for (const Array& array : arrays_written(steps)) {
      if (!replacements.contains(array)) replacements[array] = temporary_like(state_, part_, array);
    }
  }

  Steps copied_code() {
    Steps code{fill_statement(state_, part_, Field::value, 0)};
    std::map<Array, Array> replacements;
    add_temporaries_for(recomputed_, replacements);
    append_steps(code, renamed(state_, recomputed_, replacements));

    replacements.erase({op_, Field::value});
    replacements[{op_, Field::grad}] = {Internals::id(incoming_), Field::value};
    replacements[{operand_, Field::grad}] = {part_, Field::value};
    add_temporaries_for(backprop_, replacements);
    append_steps(code, renamed(state_, backprop_, replacements));
    return code;
  }

  // Temporaries come with their owners, and the tensors of a loop with the loop.
  void list_operands(TensorRecord& record) const {
    const auto is_in_scope = [&](TensorId id) {
      ScopeId scope = record.scope;
      while (scope != state_.tensors[id].scope && scope != root_scope) scope = state_.scopes[scope].parent;
      return scope == state_.tensors[id].scope;
    };
    for (const auto& [id, field] : arrays_read(record.forward)) {
      if (id != op_ && id != part_ && !state_.tensors[id].owner && is_in_scope(id))
        record.operands.push_back(id);
    }
  }

  Steps backprop_of_part() {
    Arrays read = arrays_read(backprop_);
    read.merge(arrays_read(recomputed_));
    for (const auto& [id, field] : read) {
      if (hides_gradient(id)) {
        return no_derivative(text("its code makes the tensor ", state_.describe(id),
                                  ", through which no gradient flows: compute that from slots"));
      }
    }
    try {
      return derive_backprop(state_, part_, /*is_pointwise=*/false);
    } catch (const Underivable& error) {
      const Steps result_code = statements_for(forward_, {{op_, Field::value}});
      return is_linear_loop(result_code) ? applied_to_gradient(result_code) : no_derivative(error.reason);
    } catch (const Error& error) {
      return no_derivative(error.what());
    }
  }

  Steps no_derivative(const std::string& reason) const {
    return {refusal_step(state_, text("the gradient through ", state_.describe(op_),
                                      " cannot be differentiated, as ", reason))};
  }

  bool is_linear_loop(const Steps& result_code) const {
    const auto is_loop = [](const Step& step) { return std::holds_alternative<LoopStep>(step); };
    return recomputed_.empty() && std::ranges::any_of(result_code, is_loop) &&
           only_sums_elements_of(result_code, {operand_, Field::value}) &&
           only_sums_elements_of(backprop_, {op_, Field::grad});
  }

  // A linear operator's backprop is its transpose, whose own transpose is the operator again. That serves
  // for loops, which cannot be derived:
  //
  //   part = cumsum of incoming, from the end    =>    incoming.grad += cumsum of part.grad
  Steps applied_to_gradient(const Steps& result_code) {
    const TensorId incoming = Internals::id(incoming_);
    if (!state_.tensors[incoming].has_grad) return {};
    std::map<Array, Array> replacements{{{operand_, Field::value}, {part_, Field::grad}}};
    add_temporaries_for(result_code, replacements);
    Steps code = renamed(state_, result_code, replacements);
    const Tensor result = state_.handle(replacements.at({op_, Field::value}).first);
    const Where where = state_.tensors[op_].where;
    const Place flow = Internals::place(state_.ref(incoming, Field::grad), where);
    append_steps(code,
                 state_.record({.scope = state_.current_scope()}, [&] { flow += result.value(where); }));
    return code;
  }

  GraphState& state_;
  TensorId op_;
  TensorId operand_;
  const Tensor& incoming_;
  TensorId part_ = 0;
  Steps forward_;     // The operator's.
  Steps backprop_;    // What leads to the operand's gradient.
  Steps recomputed_;  // The forward code that the part repeats.
  Arrays varying_;    // What the forward code computes from tensors with gradients.
  Steps freezing_guards_;
};

}  // namespace

Tensor gradient_part(GraphState& state, TensorId op, TensorId operand, const Tensor& incoming) {
  return PartBuilder(state, op, operand, incoming).build();
}

}  // namespace graft::detail
