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
#include "framework/ir/i64_ops.h"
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

// The names that a sequence or a call defines. A name that no frame has is a node of the program.
struct Frame {
  const Frame* parent = nullptr;
  std::map<NodeId, Meaning> names;
};

class Interpreter {
 public:
  Interpreter(const Nodes& nodes, PerNode<Values>& memory, Arithmetic arithmetic, Communicator* replicas)
      : nodes_(nodes), memory_(memory), arithmetic_(arithmetic), replicas_(replicas) {}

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
      const int64_t counter = loop.reversed ? loop.count - 1 - i : i;
      array(loop.counter)[0] = static_cast<ExactNumber>(counter);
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
      // The other replicas' rows are added onto the first, in rank order.
      for (size_t i = own.size(); i < all.size(); ++i) {
        ExactNumber& sum = all[i % own.size()];
        sum = round(sum + all[i]);
      }
      all.resize(own.size());
    }
    array(exchange.buffer) = std::move(all);
  }

  void execute(const Assignment& assignment, const Frame& /*frame*/) {
    const NodeId node = assignment.target.node;
    if (!reads(assignment, node)) return assign(assignment, array(node));
    // Writing to a copy keeps the right side as it was before the statement.
    Values copy = array(node);
    assign(assignment, copy);
    array(node) = std::move(copy);
  }

  void assign(const Assignment& assignment, Values& target) {
    target_ = assignment.target.node;
    const ElementType type = nodes_[target_].type;
    const bool is_integer = holds_integers(type);
    const AccumulatorInfo& accumulator = accumulator_info(assignment.accumulator);
    const auto accumulate = op_info(accumulator.op).apply;
    if (assignment.reset && is_integer)
      std::ranges::fill(target, integer_neutral(assignment.accumulator, type));
    if (assignment.reset && !is_integer) std::ranges::fill(target, accumulator.neutral);

    point_.assign(assignment.space.size(), 0);
    for (int64_t left = product(assignment.space); left > 0; --left, go_to_next_point(assignment.space)) {
      const std::optional<ExactNumber> value = evaluate(assignment.value);
      if (!value) continue;
      const std::optional<size_t> position = locate(assignment.target);
      if (!position) continue;
      ExactNumber& held = target[*position];
      if (is_integer) {
        held = joined_integer(assignment, held, *value);
      } else {
        held = accumulate(held, round(*value), 0);
      }
    }
    // Only now, so that a sum is taken in f64 or i32, and rounded or saturated once to what the target holds.
    if (is_integer ? is_narrow(type) : arithmetic_ == Arithmetic::f32) {
      // In code, a bool is a u8 that gets only 1s and 0s. So a maximum of nothing is 0.
      const ElementType held_as = type == ElementType::boolean ? ElementType::u8 : type;
      for (ExactNumber& value : target) value = as_stored<double>(held_as, value);
    }
  }

  // What an element of a node of integers holds after it takes in a value.
  int64_t joined_integer(const Assignment& assignment, ExactNumber held, ExactNumber value) const {
    const ElementType type = nodes_[target_].type;
    const Accumulator accumulator = assignment.accumulator;
    const bool is_value_integer = gives_integer(assignment.value, nodes_);
    if (type != ElementType::i64 && !gives_i64(assignment.value, nodes_))
      return accumulate_integer(target_, accumulator, held, value, is_value_integer);
    if (is_narrow(type) && accumulator == Accumulator::set) return to_integer(value);
    if (!is_value_integer) return accumulate_float(type, accumulator, to_stored<int64_t>(held), value);
    return accumulate_exactly(target_, type, accumulator, to_stored<int64_t>(held),
                              to_stored<int64_t>(value));
  }

  // The last iterator runs fastest.
  void go_to_next_point(const Extents& space) {
    for (size_t i = point_.size(); i-- > 0;) {
      if (++point_[i] < space[i]) return;
      point_[i] = 0;
    }
  }

  // No value means that the iteration is skipped. A leaf is exact: what uses it as a float rounds it.
  std::optional<ExactNumber> evaluate(const Expr& expr) {
    if (expr.op == Op::constant) return gives_integer(expr, nodes_) ? exact_number(expr) : round(expr.number);
    if (expr.op == Op::load) {
      const std::optional<size_t> position = locate(expr.access);
      if (!position) return std::nullopt;
      return array(expr.access.node)[*position];
    }
    if (expr.op == Op::position) return evaluate(expr.indices.front());
    if (expr.op == Op::random) return draw(expr.indices);
    if (expr.is_i64) return evaluate_on_i64(expr);

    std::array<double, 3> args{};
    for (size_t i = 0; i < expr.args.size(); ++i) {
      const std::optional<ExactNumber> arg = evaluate(expr.args[i]);
      if (!arg) return std::nullopt;
      const bool is_integer = expr.on_integers && is_value_argument(expr.op, i);
      args.at(i) = is_integer ? checked_integer(*arg) : round(*arg);
    }
    if (expr.on_integers && is_floored_division(expr.op) && args[1] == 0)
      throw OverflowFault{.target = target_, .kind = OverflowFault::Kind::division_by_zero};
    const double result = op_info(expr.op).apply(args[0], args[1], args[2]);
    return expr.on_integers ? checked_integer(result) : round(result);
  }

  std::optional<int64_t> evaluate_on_i64(const Expr& operation) {
    std::array<int64_t, 3> args{};
    for (size_t i = 0; i < operation.args.size(); ++i) {
      const std::optional<ExactNumber> arg = evaluate(operation.args[i]);
      if (!arg) return std::nullopt;
      args.at(i) = is_value_argument(operation.op, i) ? to_stored<int64_t>(*arg) : sign_of_condition(*arg);
    }
    const i64::Result result = i64::apply(operation.op, args[0], args[1], args[2]);
    if (!result.exists) throw fault_of(target_, operation.op, args[1], /*is_i64=*/true);
    return result.value;
  }

  // NaN is neither 0 nor positive.
  static int64_t sign_of_condition(ExactNumber condition) {
    if (condition == 0) return 0;
    return condition > 0 ? 1 : -1;
  }

  // The last index is the counter, and those before it make the key.
  std::optional<double> draw(const std::vector<Index>& indices) {
    uint64_t key = 0;
    for (size_t i = 0; i + 1 < indices.size(); ++i) {
      const std::optional<int64_t> part = evaluate(indices[i]);
      if (!part) return std::nullopt;
      key = random_bits(key, static_cast<uint64_t>(*part));
    }
    const std::optional<int64_t> counter = evaluate(indices.back());
    if (!counter) return std::nullopt;
    return random_uniform(key, static_cast<uint64_t>(*counter));
  }

  // NaN stands for memory that was never written, and stays what it is.
  double checked_integer(double value) const {
    if (std::isnan(value)) return value;
    if (!fits_integer(value)) throw OverflowFault{.target = target_};
    return to_integer(value);  // An integer 0 has no sign.
  }

  std::optional<int64_t> evaluate(const Index& index) {
    int64_t sum = index.offset;
    for (size_t i = 0; i < std::min(point_.size(), index.scales.size()); ++i)
      sum += index.scales[i] * point_[i];
    for (const Lookup& lookup : index.lookups) {
      const auto position = locate(lookup.source);
      if (!position) return std::nullopt;
      sum = add_lookup(sum, lookup.scale, to_stored<int64_t>(array(lookup.source.node)[*position]));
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

  double round(ExactNumber value) const {
    return arithmetic_ == Arithmetic::f32 ? static_cast<float>(value) : static_cast<double>(value);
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
  Arithmetic arithmetic_;
  Communicator* replicas_;
  const Frame* frame_ = nullptr;
  NodeId target_ = NodeId::none;
  Extents point_;
  std::map<NodeId, int> depths_;
};

}  // namespace

void interpret(const Program& program, PerNode<Values>& memory, Arithmetic arithmetic,
               Communicator* replicas) {
  try {
    Interpreter(program.nodes, memory, arithmetic, replicas).run(program.code, nullptr);
  } catch (const OverflowFault& fault) {
    throw_overflow(program.nodes, fault);
  }
}

Values widen(const Node& node, const void* memory) {
  return read_elements<ExactNumber>(node.type, memory, node.elements());
}

void narrow(const Node& node, const Values& values, void* memory) {
  write_elements<ExactNumber>(node.type, memory, values);
}

}  // namespace graft::runtime
