#include "framework/base/error.h"
#include "framework/ir/code.h"
#include "models/export/onnx/translate.h"

namespace graft::to_onnx {
namespace {

using namespace detail;

class Obstacles {
 public:
  Obstacles(const GraphState& state, TensorId id, bool allow_random)
      : state_(state), id_(id), allow_random_(allow_random) {}

  void check(const Steps& steps) const {
    const ir::Match visitor{
        [&](const AssignPtr& assign) { check(*assign); },
        [&](const BlockStep& block) { check(block.body); },
        [&](const LoopStep& loop) { check(loop.body); },
        [&](const LazyStep& lazy) { check(lazy.builder->built.value()); },
        [&](const WhenStep&) { refuse("uses `when`; `select` can be exported"); },
        [&](const ExchangeStep&) { refuse("merges replicas"); },
        [&](const CallStep&) { refuse("calls a function"); },
        [&](const BackpropStep&) { refuse("runs backprop"); },
        [](const auto&) {},
    };
    for (const Step& step : steps) std::visit(visitor, step);
  }

 private:
  void check(const Assign& assign) const {
    if (state_.tensors[assign.target.id()].stored != nullptr) refuse("updates state; is it in Mode::train?");
    for_each_read(assign, [&](const Ref& ref) {
      if (ref.field == Field::grad) refuse("reads a gradient");
    });
    for_each_leaf(*assign.value, [&](const Term& leaf) {
      if (leaf.op == ir::Op::random && !allow_random_)
        refuse("draws random numbers; build it in Mode::eval, or set allow_random");
    });
  }

  [[noreturn]] void refuse(const std::string& fault) const {
    const TensorRecord& record = state_.tensors[id_];
    throw Error(text(record.role, " (", to_string(record.where), ") cannot be exported to ONNX: it ", fault));
  }

  const GraphState& state_;
  TensorId id_;
  bool allow_random_;
};

// Blocks are dissolved, which leaves assignments and loops.
void keep_writes_to(const std::set<TensorId>& read, const Steps& steps, Steps& kept) {
  for (const Step& step : steps) {
    if (const auto* block = std::get_if<BlockStep>(&step)) {
      keep_writes_to(read, block->body, kept);
    } else if (const auto* loop = std::get_if<LoopStep>(&step)) {
      LoopStep inner{loop->scope, loop->counter, loop->count, loop->reversed};
      keep_writes_to(read, loop->body, inner.body);
      kept.emplace_back(std::move(inner));
    } else if (read.contains(std::get<AssignPtr>(step)->target.id())) {
      kept.push_back(step);
    }
  }
}

}  // namespace

void require_exportable(const GraphState& state, TensorId id, bool allow_random) {
  Obstacles(state, id, allow_random).check(state.tensors[id].forward);
}

Steps without_unread(const Steps& steps, std::set<TensorId> outputs) {
  for_each_assign(steps, [&](const Assign& assign) {
    for_each_read(assign, [&](const Ref& ref) {
      if (ref.tensor.kind() == TensorKind::computed) outputs.insert(ref.id());
    });
  });
  Steps kept;
  keep_writes_to(outputs, steps, kept);
  return kept;
}

void translate(Context& context, const Steps& steps) {
  for (const Step& step : steps) {
    if (const auto* loop = std::get_if<LoopStep>(&step)) {
      translate(context, *loop);
    } else {
      translate(context, *std::get<AssignPtr>(step));
    }
  }
}

}  // namespace graft::to_onnx
