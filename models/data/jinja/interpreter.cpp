#include "models/data/jinja/interpreter.h"

#include <span>
#include <utility>
#include <vector>

#include "framework/io/file_error.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/builtins.h"
#include "models/data/jinja/lookup.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/scopes.h"

namespace graft::jinja {
namespace {

// Published templates take hundreds of steps for a message, and write a few kilobytes of their own.
constexpr size_t basic_steps = 5'000'000;
constexpr size_t steps_per_input_byte = 20;
constexpr size_t basic_output_bytes = 1'000'000;
constexpr size_t output_bytes_per_input_byte = 20;

// How a block ended.
enum class Flow { onward, leave_loop, next_item };

class Interpreter {
 public:
  explicit Interpreter(const Inputs& inputs)
      : surroundings_{.now = inputs.now},
        longest_output_(basic_output_bytes + output_bytes_per_input_byte * inputs.bytes) {}

  int line() const { return line_; }

  TracedText render(const Block& body, const std::map<std::string, Value>& variables) {
    for (const auto& [name, value] : variables) scopes_.set(name, value);
    TracedText out;
    execute(body, out);
    return out;
  }

 private:
  Flow execute(const Block& block, TracedText& out) {
    const Level level(depth_, deepest_evaluation);
    for (const Statement& statement : block) {
      line_ = statement.line;
      spend(1);
      if (const Flow flow = execute(statement, out); flow != Flow::onward) return flow;
    }
    return Flow::onward;
  }

  Flow execute(const Statement& statement, TracedText& out) {
    switch (statement.kind) {  // clang-format off
      case StatementKind::branch: return execute_branch(statement, out);
      case StatementKind::loop: return execute_loop(statement, out);
      case StatementKind::scope: return execute_scope(statement, out);
      case StatementKind::leave_loop: return Flow::leave_loop;
      case StatementKind::next_item: return Flow::next_item;
      case StatementKind::print:
      case StatementKind::filter: write(value_of(statement), out); break;
      case StatementKind::assign: assign(statement.names, value_of(statement)); break;
      case StatementKind::assign_member: assign_member(statement); break;
      case StatementKind::macro: define_macro(statement); break;
      case StatementKind::generation: execute_generation(statement, out); break;
    }  // clang-format on
    return Flow::onward;
  }

  Flow execute_in_scope(const Block& block, TracedText& out) {
    const Scopes::Guard scope(scopes_);
    return execute(block, out);
  }

  void write(const Value& value, TracedText& out) const {
    print(value, out);
    if (out.size() > longest_output_) fail("the template writes more than ", longest_output_, " bytes");
  }

  // The statement's one expression, which may draw on what its block writes.
  Value value_of(const Statement& statement) {
    if (!statement.blocks.empty()) {
      TracedText written;
      execute_in_scope(statement.blocks[0], written);
      captured_ = std::move(written);
    }
    return evaluate(statement.expressions[0]);
  }

  void assign(const std::vector<std::string>& names, const Value& value) {
    if (names.size() == 1) return scopes_.set(names[0], value);
    const auto parts = value.iterated();
    if (parts->items.size() != names.size())
      fail("cannot unpack ", parts->items.size(), " values into ", names.size(), " names");
    for (size_t index = 0; index < names.size(); ++index) scopes_.set(names[index], parts->items[index]);
  }

  void assign_member(const Statement& statement) {
    const Value whole = variable(statement.names[0]);
    const Namespace* space = whole.get<Namespace>();
    if (space == nullptr) fail("'set' can change a namespace, but not ", whole.description());
    Value value = value_of(statement);
    set_entry(*space->entries, string_value(statement.names[1]), std::move(value));
  }

  void define_macro(const Statement& statement) {
    scopes_.set(statement.names[0], Macro{.definition = &statement, .scope = scopes_.innermost_serial()});
  }

  void execute_generation(const Statement& statement, TracedText& out) {
    const size_t begin = out.size();
    execute_in_scope(statement.blocks[0], out);
    out.mark_generated(begin);
  }

  Flow execute_branch(const Statement& statement, TracedText& out) {
    size_t taken = 0;
    while (taken < statement.expressions.size() && !evaluate(statement.expressions[taken]).is_true()) ++taken;
    return taken < statement.blocks.size() ? execute(statement.blocks[taken], out) : Flow::onward;
  }

  Flow execute_scope(const Statement& statement, TracedText& out) {
    const Values values = evaluate_all(statement.expressions);
    const Scopes::Guard scope(scopes_);
    for (size_t index = 0; index < values.size(); ++index) scopes_.set(statement.names[index], values[index]);
    return execute(statement.blocks[0], out);
  }

  std::shared_ptr<const Sequence> items_to_visit(const Statement& loop) {
    auto all = evaluate(loop.expressions[0]).iterated();
    if (loop.expressions.size() == 1) return all;
    Values chosen;
    for (const Value& item : all->items) {
      const Scopes::Guard scope(scopes_);
      assign(loop.names, item);
      if (evaluate(loop.expressions[1]).is_true()) chosen.push_back(item);
    }
    return Value(std::move(chosen)).iterated();
  }

  Flow execute_loop(const Statement& statement, TracedText& out) {
    const auto sequence = items_to_visit(statement);
    bool finished_any = false;  // Jinja takes `else` unless the body ran to its end at least once.
    for (size_t index = 0; index < sequence->items.size(); ++index) {
      const Flow flow = visit_item(statement, {.sequence = sequence, .index = index}, out);
      if (flow == Flow::leave_loop) break;
      if (flow == Flow::onward) finished_any = true;
    }
    const bool has_else = statement.blocks.size() > 1;
    return has_else && !finished_any ? execute_in_scope(statement.blocks[1], out) : Flow::onward;
  }

  // One pass through a loop's body. What it writes is the turn of the first message that it lays hands on:
  // its item, or in a loop over numbers the first that it looks up. Inner loops belong to the same turn.
  Flow visit_item(const Statement& statement, const Loop& loop, TracedText& out) {
    const Value& item = loop.sequence->items[loop.index];
    const Scopes::Guard scope(scopes_);
    assign(statement.names, item);
    scopes_.set("loop", loop);
    if (turn_ != no_message) return execute(statement.blocks[0], out);

    const size_t begin = out.size();
    const bool was_seeking = std::exchange(is_seeking_turn_, true);
    notice(item);
    const Flow flow = execute(statement.blocks[0], out);
    if (turn_ != no_message) out.mark_turn(begin, turn_);
    turn_ = no_message;
    is_seeking_turn_ = was_seeking;
    return flow;
  }

  void notice(const Value& value) {
    if (is_seeking_turn_ && turn_ == no_message && value.mapping() != nullptr)
      turn_ = value.mapping()->message;
  }

  Value evaluate(const Expression& expression) {
    const Level level(depth_, deepest_evaluation);
    spend(1);
    const std::vector<Expression>& operands = expression.operands;
    switch (expression.kind) {  // clang-format off
      case ExpressionKind::constant: return expression.constant;
      case ExpressionKind::captured: return captured_;
      case ExpressionKind::variable: return variable(expression.name);
      case ExpressionKind::list: return evaluate_all(operands);
      case ExpressionKind::tuple: return {evaluate_all(operands), SequenceKind::tuple};
      case ExpressionKind::dict: return evaluate_dict(expression);
      case ExpressionKind::attribute:
      case ExpressionKind::item:
      case ExpressionKind::slice: return evaluate_part(expression);
      case ExpressionKind::call: return evaluate_call(expression);
      case ExpressionKind::method:
      case ExpressionKind::filter:
      case ExpressionKind::test: return evaluate_builtin(expression);
      case ExpressionKind::operation: return evaluate_operations(expression);
      case ExpressionKind::comparison: return evaluate_comparisons(expression);
      case ExpressionKind::negation: return !evaluate(operands[0]).is_true();
      case ExpressionKind::conjunction: return first_that_is(false, operands);
      case ExpressionKind::disjunction: return first_that_is(true, operands);
      case ExpressionKind::choice: return evaluate(operands[evaluate(operands[1]).is_true() ? 0 : 2]);
    }  // clang-format on
    throw InternalError("an expression of no kind");
  }

  Values evaluate_all(std::span<const Expression> expressions) {
    Values values;
    for (const Expression& expression : expressions) values.push_back(evaluate(expression));
    return values;
  }

  Value variable(std::string_view name) const {
    if (const Value* found = scopes_.find(name)) return *found;
    if (is_defined_function(name, surroundings_)) return Function{.name = name};
    return Undefined{.name = name};
  }

  Value evaluate_dict(const Expression& expression) {
    const Values values = evaluate_all(expression.operands);
    Entries entries;
    for (size_t index = 0; index < values.size(); index += 2)
      set_entry(entries, values[index], values[index + 1]);
    return entries;
  }

  Value evaluate_part(const Expression& expression) {
    const Value whole = evaluate(expression.operands[0]);
    line_ = expression.line;
    if (expression.kind == ExpressionKind::attribute) return attribute_of(whole, expression.name);
    if (expression.kind == ExpressionKind::slice) {
      const Values bounds = evaluate_all(std::span(expression.operands).subspan(1));
      return slice_of(whole, bounds[0], bounds[1], bounds[2]);
    }
    Value item = item_of(whole, evaluate(expression.operands[1]), expression.name);
    notice(item);
    return item;
  }

  Value evaluate_operations(const Expression& expression) {
    Value result = evaluate(expression.operands[0]);
    for (size_t index = 0; index < expression.operators.size(); ++index) {
      const Value right = evaluate(expression.operands[index + 1]);
      line_ = expression.line;
      result = operate(expression.operators[index], std::move(result), right);
    }
    return result;
  }

  bool evaluate_comparisons(const Expression& expression) {
    Value left = evaluate(expression.operands[0]);
    for (size_t index = 0; index < expression.operators.size(); ++index) {
      Value right = evaluate(expression.operands[index + 1]);
      line_ = expression.line;
      if (!operate(expression.operators[index], std::move(left), right).is_true()) return false;
      left = std::move(right);
    }
    return true;
  }

  // Or else the last.
  Value first_that_is(bool truth, const std::vector<Expression>& operands) {
    Value value;
    for (const Expression& operand : operands) {
      value = evaluate(operand);
      if (value.is_true() == truth) break;
    }
    return value;
  }

  Arguments evaluate_arguments(const Expression& call, size_t first) {
    Arguments arguments = {.callee = call.name};
    for (const Expression& operand : std::span(call.operands).subspan(first)) {
      if (operand.keyword.empty()) {
        arguments.positional.push_back(evaluate(operand));
      } else {
        arguments.named.emplace_back(operand.keyword, evaluate(operand));
      }
    }
    line_ = call.line;
    return arguments;
  }

  Value evaluate_builtin(const Expression& expression) {
    const Value subject = evaluate(expression.operands[0]);
    const Arguments arguments = evaluate_arguments(expression, /*first=*/1);
    if (expression.kind == ExpressionKind::method) return call_method(subject, arguments);
    if (expression.kind == ExpressionKind::filter) return apply_filter(subject, arguments);
    return passes_test(subject, arguments);
  }

  Value evaluate_call(const Expression& expression) {
    const Value callee = variable(expression.name);
    Arguments arguments = evaluate_arguments(expression, /*first=*/0);
    if (const Macro* macro = callee.get<Macro>()) return call_macro(*macro, arguments);
    if (const Function* function = callee.get<Function>()) {
      arguments.callee = function->name;
    } else if (!callee.is_undefined()) {
      fail("cannot call '", expression.name, "', which is ", callee.description());
    }
    return call_function(arguments, surroundings_);
  }

  Value call_macro(const Macro& macro, const Arguments& arguments) {
    const Statement& definition = *macro.definition;
    const std::vector<std::string_view> parameters(definition.names.begin() + 1, definition.names.end());
    Values values(parameters.size());
    arguments.bind_into(parameters, values);

    const Scopes::Guard scope(scopes_, macro);
    const size_t first_default = parameters.size() - definition.expressions.size();
    for (size_t index = 0; index < parameters.size(); ++index) {
      Value& value = values[index];
      if (!value.is_given() && index >= first_default)
        value = evaluate(definition.expressions[index - first_default]);
      scopes_.set(parameters[index], value.given_or(Undefined{.name = parameters[index]}));
    }
    const int line_of_call = line_;
    TracedText written;
    execute(definition.blocks[0], written);
    line_ = line_of_call;
    return written;
  }

  Surroundings surroundings_;
  Scopes scopes_;
  const size_t longest_output_;
  Value captured_;
  int32_t turn_ = no_message;
  bool is_seeking_turn_ = false;  ///< Whether a loop is under way.
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace

TracedText run(const Program& program, const Inputs& inputs) {
  Interpreter interpreter(inputs);
  try {
    const Budget budget(basic_steps + steps_per_input_byte * inputs.bytes);
    return interpreter.render(program.body, inputs.variables);
  } catch (const Fault& fault) {
    throw file_error(program.name, "line ", interpreter.line(), ": ", fault.what());
  }
}

}  // namespace graft::jinja
