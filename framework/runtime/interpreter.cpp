#include "framework/runtime/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "framework/base/elements.h"
#include "framework/base/random.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/runtime/faults.h"
#include "framework/runtime/overflow.h"

namespace graft::runtime {
namespace {

using namespace ir;

struct Frame;

// What a name stands for: an array, or a function with the frame that it captures and its bound arguments.
struct Meaning {
  Values* array = nullptr;
  const Function* function = nullptr;
  const Frame* captured = nullptr;
  std::vector<Meaning> bound;
};

struct Frame {
  const Frame* parent = nullptr;
  std::map<NodeId, Meaning> names;
};

class Interpreter {
 public:
  Interpreter(const Nodes& nodes, PerNode<Values>& memory, Precision precision, Communicator* replicas)
      : nodes_(nodes), memory_(memory), precision_(precision), replicas_(replicas) {}

  void run(const Code& code, const Frame* parent) {
    Frame frame{.parent = parent};
    for (const Statement& statement : code) {
      if (const auto* function = statement.as<Function>()) {
        frame.names[function->name] = {.function = function, .captured = &frame};
      }
    }
    for (const Statement& statement : code) {
      frame_ = &frame;
      std::visit([&](const auto& kind) { execute(kind, frame); }, statement);
    }
    frame_ = parent;
  }

 private:
  void execute(const Block& block, const Frame& frame) { run(block.body, &frame); }
  void execute(const ir::Section& section, const Frame& frame) { run(section.body, &frame); }
  void execute(const Lazy& lazy, const Frame& frame) { run(lazy.force(), &frame); }
  static void execute(const Function& /*definition*/, const Frame& /*frame*/) {}

  void execute(const When& when, const Frame& frame) {
    if (array(when.condition)[0] != 0) run(when.body, &frame);
  }

  void execute(const Loop& loop, const Frame& frame) {
    for (int64_t i = 0; i < loop.count; ++i) {
      array(loop.counter)[0] = static_cast<double>(loop.reversed ? loop.count - 1 - i : i);
      run(loop.body, &frame);
    }
  }

  void execute(const Call& call, const Frame& /*frame*/) {
    const Meaning callee = meaning(call.callee);
    const Function& function = *callee.function;
    std::vector<Meaning> arguments;
    for (const Argument& argument : call.arguments) {
      arguments.push_back(meaning(argument.node));
      for (const NodeId bound : argument.bound) arguments.back().bound.push_back(meaning(bound));
    }
    arguments.insert(arguments.end(), callee.bound.begin(), callee.bound.end());

    Frame frame{.parent = callee.captured};
    std::map<NodeId, Values> locals;
    for (size_t i = 0; i < arguments.size(); ++i) frame.names[function.parameters.at(i)] = arguments[i];
    for (const NodeId local : function.locals)
      frame.names[local] = {.array = &allocate(locals[local], local)};
    if (++depths_[function.name] > function.max_depth)
      throw_too_deep(nodes_, function.name, function.max_depth);
    run(function.body, &frame);
    --depths_[function.name];
  }

  void execute(const Exchange& exchange, const Frame& /*frame*/) {
    if (exchange.kind == Exchange::Kind::start_sum) return;
    const Values& own = array(exchange.source);
    Values all(own.size() * replicas_->size());
    replicas_->all_gather(std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(all)));
    if (exchange.kind == Exchange::Kind::finish_sum) {
      for (size_t i = own.size(); i < all.size(); ++i)
        all[i % own.size()] = round(all[i % own.size()] + all[i]);
      all.resize(own.size());
    }
    array(exchange.buffer) = std::move(all);
  }

  void execute(const Assignment& assignment, const Frame& /*frame*/) {
    const NodeId node = assignment.target.node;
    const AccumulatorInfo& accumulator = accumulator_info(assignment.accumulator);
    const auto accumulate = op_info(accumulator.op).apply;
    const bool is_integer = holds_integers(nodes_[node].type);
    // Writing to a copy keeps the right side as it was before the statement.
    const bool needs_copy = reads(assignment, node);
    Values copy = needs_copy ? array(node) : Values{};
    Values& target = needs_copy ? copy : array(node);
    if (assignment.reset)
      std::ranges::fill(target, is_integer ? to_integer(accumulator.neutral) : accumulator.neutral);

    const bool is_value_integer = gives_integer(assignment.value, nodes_);
    target_ = node;
    point_.assign(assignment.space.size(), 0);
    for (int64_t left = product(assignment.space); left > 0; --left) {
      const auto value = evaluate(assignment.value);
      if (const auto position = value ? locate(assignment.target) : std::nullopt) {
        double& held = target[*position];
        held = is_integer ? accumulate_integer(node, assignment.accumulator, held, *value, is_value_integer)
                          : accumulate(held, round(*value), 0);
      }
      for (size_t i = point_.size(); i-- > 0 && ++point_[i] == assignment.space[i];) point_[i] = 0;
    }
    if (!is_integer)
      std::ranges::transform(target, target.begin(), [&](double value) { return round(value); });
    if (needs_copy) array(node) = std::move(copy);
  }

  // No value means that the iteration is skipped. A leaf is exact: what uses it as a float rounds it.
  std::optional<double> evaluate(const Expr& expr) {
    if (expr.op == Op::constant) return fits_integer(expr.number) ? expr.number : round(expr.number);
    if (expr.op == Op::load) {
      const auto position = locate(expr.access);
      return position ? std::optional(array(expr.access.node)[*position]) : std::nullopt;
    }
    if (expr.op == Op::position || expr.op == Op::random) {
      uint64_t key = 0;
      std::optional<int64_t> last;
      for (const Index& index : expr.indices) {
        if (last) key = random_bits(key, static_cast<uint64_t>(*last));
        last = evaluate(index);
        if (!last) return std::nullopt;
      }
      return expr.op == Op::random ? random_uniform(key, static_cast<uint64_t>(*last))
                                   : static_cast<double>(*last);
    }
    std::array<double, 3> args{};
    for (size_t i = 0; i < expr.args.size(); ++i) {
      const auto arg = evaluate(expr.args[i]);
      if (!arg) return std::nullopt;
      args.at(i) = expr.on_integers && is_value_argument(expr.op, i) ? checked_integer(*arg) : round(*arg);
    }
    const double result = op_info(expr.op).apply(args[0], args[1], args[2]);
    return expr.on_integers ? checked_integer(result) : round(result);
  }

  // NaN stands for memory that was never written, and stays what it is.
  double checked_integer(double value) const {
    if (std::isnan(value)) return value;
    if (!fits_integer(value)) throw OverflowFault{target_};
    return to_integer(value);  // An integer 0 has no sign.
  }

  std::optional<int64_t> evaluate(const Index& index) {
    int64_t sum = index.offset;
    for (size_t i = 0; i < std::min(point_.size(), index.scales.size()); ++i)
      sum += index.scales[i] * point_[i];
    for (const Lookup& lookup : index.lookups) {
      const auto position = locate(lookup.source);
      if (!position) return std::nullopt;
      sum += lookup.scale * to_integer(array(lookup.source.node)[*position]);
    }
    return sum;
  }

  std::optional<size_t> locate(const Access& access) {
    int64_t position = 0;
    for (const auto& [index, extent, stride] : access.subscripts) {
      const auto value = evaluate(index);
      if (!value) return std::nullopt;
      if (*value < 0 || *value >= extent) {
        if (index.lookups.empty()) return std::nullopt;
        throw_index_out_of_range(nodes_, access.node, index.lookups[0].source.node, *value, extent);
      }
      position += *value * stride;
    }
    return static_cast<size_t>(position);
  }

  double round(double value) const {
    return precision_ == Precision::f32 ? static_cast<float>(value) : value;
  }

  const Meaning* find(NodeId node) const {
    for (const Frame* frame = frame_; frame != nullptr; frame = frame->parent) {
      if (const auto found = frame->names.find(node); found != frame->names.end()) return &found->second;
    }
    return nullptr;
  }

  Meaning meaning(NodeId node) {
    const Meaning* found = find(node);
    return found != nullptr ? *found : Meaning{.array = &array(node)};
  }

  Values& array(NodeId node) {
    const Meaning* found = find(node);
    return found != nullptr ? *found->array : allocate(memory_[node], node);
  }

  Values& allocate(Values& values, NodeId node) const {
    if (values.empty())
      values.assign(static_cast<size_t>(nodes_[node].elements()), std::numeric_limits<double>::quiet_NaN());
    return values;
  }

  const Nodes& nodes_;
  PerNode<Values>& memory_;
  Precision precision_;
  Communicator* replicas_;
  const Frame* frame_ = nullptr;
  NodeId target_ = NodeId::none;
  Extents point_;
  std::map<NodeId, int> depths_;
};

}  // namespace

void interpret(const Program& program, PerNode<Values>& memory, Precision precision, Communicator* replicas) {
  try {
    Interpreter(program.nodes, memory, precision, replicas).run(program.code, nullptr);
  } catch (const OverflowFault& fault) {
    throw_overflow(program.nodes, fault.target);
  }
}

Values widen(const Node& node, const void* memory) {
  return read_elements<double>(node.type, memory, node.elements());
}

void narrow(const Node& node, const Values& values, void* memory) {
  write_elements<double>(node.type, memory, values);
}

}  // namespace graft::runtime
