#include "framework/tensor/run/kept_weights.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/backend.h"
#include "framework/ir/functions.h"
#include "framework/ir/quantise.h"
#include "framework/ir/structure.h"
#include "framework/ir/visit.h"
#include "framework/runtime/buffer.h"
#include "framework/schedule/quantised_weights.h"
#include "framework/schedule/schedule_program.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft::detail {

/// The memory of the weights that one plan was the first to run with. In one piece, it gets huge pages.
class KeptMemory {
 public:
  KeptMemory(int64_t bytes, std::shared_ptr<KeptWeights> all)
      : buffer_(bytes, "quantised weights"), all_(std::move(all)) {
    all_->bytes += bytes;
  }
  KeptMemory(const KeptMemory&) = delete;
  KeptMemory& operator=(const KeptMemory&) = delete;
  ~KeptMemory() { all_->bytes -= buffer_.size(); }

  std::byte* data() const { return buffer_.data(); }

 private:
  runtime::Buffer buffer_;
  std::shared_ptr<KeptWeights> all_;
};

struct KeptWeight {
  TensorId tensor = 0;
  /// The section that makes it. It says which part of the tensor that is, and which way round.
  ir::ClosedFunction code;
  /// The scales follow the values.
  int64_t scales_offset = 0;
  int64_t bytes = 0;

  /// These change only under the lock `quantising`.
  std::shared_ptr<const KeptMemory> memory;
  std::byte* start = nullptr;
  /// That of the tensor, when this was made.
  std::optional<uint64_t> version;

  const ir::Code& statements() const { return std::get<ir::Section>(code.function.body.front()).body; }
};

namespace {

std::shared_ptr<KeptWeight> find_or_add(KeptWeights& all, TensorId tensor, ir::ClosedFunction code) {
  const auto [first, last] = all.by_tensor.equal_range(tensor);
  for (auto each = first; each != last; ++each) {
    std::shared_ptr<KeptWeight> kept = each->second.lock();
    if (kept != nullptr && kept->code == code) return kept;
  }
  auto kept = std::make_shared<KeptWeight>(KeptWeight{.tensor = tensor, .code = std::move(code)});
  const ir::Quantisation form = ir::as_quantisation(kept->statements());
  const auto room_for = [&](const ir::Access& access) {
    return round_up(kept->code.nodes[access.node].bytes(), runtime::alignment);
  };
  kept->scales_offset = room_for(form.values);
  kept->bytes = kept->scales_offset + room_for(form.scales);
  all.by_tensor.emplace(tensor, kept);
  return kept;
}

// One kernel, in which all threads quantise some weights.
class QuantisingKernel {
 public:
  void add(const KeptWeight& kept, void* source) {
    ir::PerNode<ir::NodeId> own(kept.code.nodes.size());
    for (const ir::NodeId node : kept.code.nodes.ids()) own[node] = nodes_.add(kept.code.nodes[node]);
    ir::Statement& section = kernel_.body.emplace_back(kept.code.function.body.front());
    ir::map(section, [&](ir::NodeId& node) { node = own[node]; });
    for (const ir::NodeId local : kept.code.function.locals) kernel_.locals.push_back(own[local]);

    const ir::Quantisation form = ir::as_quantisation(kept.statements());
    addresses_[own[form.source.access.node]] = source;
    addresses_[own[form.values.node]] = kept.start;
    addresses_[own[form.scales.node]] = kept.start + kept.scales_offset;
  }

  void run(const scheduler::Options& options) && {
    if (kernel_.body.empty()) return;
    const ir::NodeId name = nodes_.add({.storage = ir::Storage::function});
    kernel_.name = name;
    ir::Program program{.nodes = std::move(nodes_)};
    program.code.emplace_back(std::move(kernel_));
    program.code.emplace_back(ir::Call{.callee = name});

    runtime::Executable executable(program, scheduler::schedule_program(program, options), cpu::backend(),
                                   /*replicas=*/nullptr);
    const runtime::Buffer arena(executable.arena_bytes(), "quantising weights");
    executable.attach(arena.data());
    for (const auto& [node, memory] : addresses_) executable.address(node) = memory;
    executable.run();
  }

 private:
  ir::Nodes nodes_;
  ir::Function kernel_{.is_kernel = true};
  std::map<ir::NodeId, void*> addresses_;
};

}  // namespace

int64_t kept_bytes(const GraphState& state) {
  const std::scoped_lock lock(state.solving);
  return state.kept_weights == nullptr ? 0 : state.kept_weights->bytes.load();
}

int64_t most_rows_for_kept_weights(const GraphState& state) {
  // To quantise a weight takes as long as to multiply it by some 60 rows.
  constexpr int64_t in_inference = 1024;
  // Memory is scarcer, and backprop would keep a second form of each weight.
  constexpr int64_t in_training = 32;
  const std::scoped_lock lock(state.solving);
  const auto has_gradient = [&](const auto& name) {
    const Stored* stored = state.tensors[name.second].stored.get();
    return stored != nullptr && stored->grad.has_value();
  };
  return std::ranges::any_of(state.names, has_gradient) ? in_training : in_inference;
}

PlansKeptWeights::PlansKeptWeights(GraphState& state, Lowered& lowered, const scheduler::Options& options)
    : state_(state), options_(options) {
  ir::Code sections = scheduler::take_kept_weights(lowered.program);
  if (sections.empty()) return;
  std::map<ir::NodeId, TensorId> tensors;
  for (const auto& [tensor, weight] : lowered.weights) tensors[weight.node] = tensor;

  const std::scoped_lock lock(state.solving);
  if (state.kept_weights == nullptr) state.kept_weights = std::make_shared<KeptWeights>();
  std::erase_if(state.kept_weights->by_tensor, [](const auto& entry) { return entry.second.expired(); });
  for (ir::Statement& section : sections) {
    const ir::Code& statements = std::get<ir::Section>(section).body;
    const ir::Quantisation form = ir::as_quantisation(statements);
    Use use{.source = form.source.access.node, .values = form.values.node, .scales = form.scales.node};
    ir::Function function{.locals = {std::get<ir::Assignment>(statements.front()).target.node}};
    function.body.push_back(std::move(section));
    use.kept = find_or_add(*state.kept_weights, tensors.at(use.source),
                           ir::close_function(std::move(function), lowered.program.nodes).closed);
    uses_.push_back(std::move(use));
  }
}

int64_t PlansKeptWeights::missing_bytes() const {
  if (uses_.empty()) return 0;
  const std::scoped_lock lock(state_.kept_weights->quantising);
  int64_t bytes = 0;
  for (const Use& use : uses_) bytes += use.kept->start == nullptr ? use.kept->bytes : 0;
  return bytes;
}

bool PlansKeptWeights::is_current(const Use& use, std::optional<uint64_t> version) const {
  return version && version == version_of(state_, use.kept->tensor);
}

void PlansKeptWeights::allocate_missing() {
  const int64_t bytes = missing_bytes();
  if (bytes == 0) return;
  const auto memory = std::make_shared<const KeptMemory>(bytes, state_.kept_weights);
  std::byte* next = memory->data();
  for (const Use& use : uses_) {
    if (use.kept->start != nullptr) continue;
    use.kept->memory = memory;
    use.kept->start = next;
    next += use.kept->bytes;
  }
}

// In place, as no run is under way while a weight changes.
void PlansKeptWeights::quantise_stale(runtime::Executable& plan) {
  QuantisingKernel kernel;
  for (const Use& use : uses_) {
    if (!is_current(use, use.kept->version)) kernel.add(*use.kept, plan.address(use.source));
  }
  std::move(kernel).run(options_);
}

std::unique_ptr<QuantisingTurn> PlansKeptWeights::provide(runtime::Executable& plan) {
  if (std::ranges::all_of(uses_, [&](const Use& use) { return is_current(use, use.version); })) return {};
  auto turn = std::make_unique<QuantisingTurn>(*state_.kept_weights);
  allocate_missing();
  quantise_stale(plan);
  for (Use& use : uses_) {
    use.kept->version = version_of(state_, use.kept->tensor);
    use.version = use.kept->version;
    plan.address(use.values) = use.kept->start;
    plan.address(use.scales) = use.kept->start + use.kept->scales_offset;
  }
  if (std::ranges::all_of(uses_, [](const Use& use) { return use.version.has_value(); })) turn = nullptr;
  return turn;
}

}  // namespace graft::detail
