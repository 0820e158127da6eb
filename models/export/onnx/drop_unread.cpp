// Leaves out the statements on tensors that nothing reads, such as what a scan saves for backprop, and
// dissolves blocks. Only assignments and loops remain.
//
//   gate = sigmoid(x)                 gate = sigmoid(x)
//   gate.saved[t] = gate      =>      y = gate * x
//   y = gate * x
//
// Needs: gathered code that `require_exportable` accepts.
#include "models/export/onnx/drop_unread.h"

#include <utility>
#include <variant>

#include "framework/tensor/detail/state.h"

namespace graft::to_onnx {
namespace {

void keep_writes_to(const std::set<detail::TensorId>& read, const detail::Steps& steps, detail::Steps& kept) {
  for (const detail::Step& step : steps) {
    if (const auto* block = std::get_if<detail::BlockStep>(&step)) {
      keep_writes_to(read, block->body, kept);
    } else if (const auto* loop = std::get_if<detail::LoopStep>(&step)) {
      detail::LoopStep inner{
          .scope = loop->scope, .counter = loop->counter, .count = loop->count, .reversed = loop->reversed};
      keep_writes_to(read, loop->body, inner.body);
      kept.emplace_back(std::move(inner));
    } else if (read.contains(std::get<detail::AssignPtr>(step)->target.id())) {
      kept.push_back(step);
    }
  }
}

}  // namespace

detail::Steps drop_unread(const detail::Steps& steps, const std::set<detail::TensorId>& outputs) {
  std::set<detail::TensorId> read = outputs;
  for_each_assign(steps, [&](const detail::Assign& assign) {
    for_each_read(assign, [&](const detail::Ref& ref) {
      if (ref.tensor.kind() == TensorKind::computed) read.insert(ref.id());
    });
  });
  detail::Steps kept;
  keep_writes_to(read, steps, kept);
  return kept;
}

}  // namespace graft::to_onnx
