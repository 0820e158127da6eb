#include "models/export/onnx/refusals.h"

#include <utility>
#include <variant>

#include "framework/base/error.h"
#include "framework/ir/code.h"
#include "framework/ir/integers.h"
#include "framework/tensor/detail/term_types.h"

namespace graft::to_onnx {

using detail::GraphState;
using detail::TensorId;

namespace {

class Obstacles {
 public:
  Obstacles(const GraphState& state, TensorId id, const OnnxOptions& options)
      : state_(state), id_(id), allow_random_(options.allow_random) {}

  void check(const detail::Steps& steps) const {
    const ir::Match visitor{
        [&](const detail::AssignPtr& assign) { check(*assign); },
        [&](const detail::BlockStep& block) { check(block.body); },
        [&](const detail::LoopStep& loop) { check(loop.body); },
        [&](const detail::LazyStep& lazy) { check(lazy.builder->built.value()); },
        [&](const detail::WhenStep&) { refuse("uses `when`; `select` can be exported"); },
        [&](const detail::ExchangeStep&) { refuse("merges replicas"); },
        [&](const detail::CallStep&) { refuse("calls a function"); },
        [&](const detail::BackpropStep&) { refuse("runs backprop"); },
        [](const auto&) {},
    };
    for (const detail::Step& step : steps) std::visit(visitor, step);
  }

 private:
  void check(const detail::Assign& assign) const {
    if (state_.tensors[assign.target.id()].stored != nullptr) refuse("updates state; is it in Mode::train?");
    for_each_read(assign, [&](const detail::Ref& ref) {
      if (ref.field == detail::Field::grad) refuse("reads a gradient");
    });
    for_each_leaf(*assign.value, [&](const detail::Term& leaf) {
      if (leaf.op == ir::Op::random && !allow_random_) {
        refuse("draws random numbers; build it in Mode::eval, or set allow_random");
      }
    });
    if (assign.target.type() == ElementType::i64) check_store_to_i64(assign);
    check_i64(*assign.value, assign.target.type() == ElementType::i64);
  }

  // The file's numbers, and the limits at which it saturates, are those of i32.
  void check_store_to_i64(const detail::Assign& assign) const {
    using enum ir::Accumulator;
    const ir::Accumulator accumulator = assign.accumulator;
    if (accumulator != set && accumulator != add && accumulator != sub)
      refuse("accumulates i64 other than by adding, which would not be exact");
    const detail::Term& value = *assign.value;
    const bool is_start = !assign.logic;  // Of an accumulation, which is checked in its turn.
    const bool is_whole_number = value.op == ir::Op::constant && ir::fits_integer(value.number);
    if (!is_start && !is_whole_number && !detail::gives_integer(value))
      refuse("makes i64 of floats, which would saturate at the limits of i32");
  }

  void check_i64(const detail::Term& term, bool serves_i64) const {
    if (term.is_i64 && term.op == ir::Op::pow) refuse("raises i64 to a power, which runtimes do in floats");
    const bool is_fixed_size = serves_i64 && term.size && term.size->is_number();
    const bool is_large_size = is_fixed_size && !std::in_range<int32_t>(term.size->number());
    if (is_large_size || (term.is_i64 && term.op == ir::Op::constant))
      refuse("has a number outside i32; a constant tensor of i64 can be exported");
    for (const detail::TermPtr& argument : term.args) check_i64(*argument, serves_i64 || term.is_i64);
  }

  [[noreturn]] void refuse(const std::string& fault) const { refuse_export(state_, id_, fault); }

  const GraphState& state_;
  TensorId id_;
  bool allow_random_;
};

}  // namespace

void refuse_export(const GraphState& state, TensorId id, const std::string& fault) {
  const detail::TensorRecord& record = state.tensors[id];
  throw Error(text(record.role, " (", to_string(record.where), ") cannot be exported to ONNX: it ", fault));
}

void require_exportable(const GraphState& state, TensorId id, const OnnxOptions& options) {
  Obstacles(state, id, options).check(state.tensors[id].forward);
}

}  // namespace graft::to_onnx
