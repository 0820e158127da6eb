#include <algorithm>
#include <cmath>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"
#include "framework/ir/quantise.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

using detail::Specialised;

// Ordered, so that a statement makes a fault when it writes worse than it reads.
enum class Health : uint8_t { finite, infinite, nan };

Health health_of(double value) {
  if (std::isnan(value)) return Health::nan;
  return std::isinf(value) ? Health::infinite : Health::finite;
}

Health health_of(const ir::Node& node, const void* memory) {
  if (holds_integers(node.type)) return Health::finite;
  Health worst = Health::finite;
  for (const float value : read_elements<float>(node.type, memory, node.elements()))
    worst = std::max(worst, health_of(value));
  return worst;
}

// Watches a program whose kernels have one statement each.
class NanFinder {
 public:
  explicit NanFinder(const ir::Nodes& nodes) : nodes_(nodes) {}

  void watch(const ir::Function& kernel, bool has_run, void* const* addresses) {
    if (report) return;
    addresses_ = addresses;
    ir::iter(kernel.body, [&](const ir::Assignment& assignment) {
      // A quantisation is one step from its source to its results. What lies between has no memory.
      if (has_run && ir::quantise_step(assignment) != ir::QuantiseStep::rotate) after(assignment);
      if (!has_run && !ir::continues_quantisation(assignment)) before(assignment);
    });
  }

  std::optional<NanReport> report;

 private:
  Health health(ir::NodeId node) const {
    return health_of(nodes_[node], addresses_[static_cast<size_t>(node)]);
  }

  void before(const ir::Assignment& assignment) {
    read_ = Health::finite;
    const auto read = [&](ir::NodeId node) {
      const Health found = health(node);
      read_ = std::max(read_, found);
      // Infinite inputs can be meant, as masks. A NaN that no statement made came from outside.
      if (found == Health::nan && !report) blame(node, assignment, "holds a NaN before it is read by");
    };
    for_each_read(assignment, [&](const ir::Access& access) { read(access.node); });
    if (!assignment.reset && !overwrites_target(assignment, nodes_)) read(assignment.target.node);
    // What a reset leaves in elements that nothing reaches is meant, too.
    if (assignment.reset && !covers_target(assignment, nodes_))
      read_ = std::max(read_, health_of(ir::accumulator_info(assignment.accumulator).neutral));
    ir::iter(assignment.value,
             [&](const ir::Expr& expr) { read_ = std::max(read_, health_of(expr.number)); });
  }

  void after(const ir::Assignment& assignment) {
    const Health written = health(assignment.target.node);
    if (written > read_)
      blame(assignment.target.node, assignment,
            written == Health::nan ? "gets its first NaN from" : "gets its first infinity from");
  }

  void blame(ir::NodeId node, const ir::Assignment& assignment, std::string_view fault) {
    report = NanReport{.tensor = name_of(nodes_, node),
                       .tensor_where = nodes_[node].origin.where,
                       .statement_where = assignment.where,
                       .message = text(describe(nodes_, node), ' ', fault, " the statement at ",
                                       to_string(assignment.where), ":\n  ", to_string(assignment, nodes_))};
  }

  const ir::Nodes& nodes_;
  void* const* addresses_ = nullptr;
  Health read_ = Health::finite;
};

}  // namespace

std::optional<NanReport> Routine::find_nan(Bindings bindings) const {
  scheduler::Options options = state().compile_options();
  options.fuse = false;
  options.is_literal = true;
  options.most_rows_for_kept_weights = 0;  // So that the weights are watched too.
  Specialised specialised(*state().graph, *state().gathered, infer_sizes(*state().graph, bindings), options);
  require_inputs(*state().graph, specialised.lowered(), bindings);
  NanFinder finder(specialised.lowered().program.nodes);
  const runtime::Observer observer{.on_kernel = std::bind_front(&NanFinder::watch, &finder)};
  specialised.rehearse(bindings, observer);
  return finder.report;
}

}  // namespace graft
