#include "models/export/onnx/refusals.h"

#include <variant>

#include "framework/base/error.h"
#include "framework/ir/code.h"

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
