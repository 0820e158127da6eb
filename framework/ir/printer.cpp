#include "framework/ir/printer.h"

#include <array>
#include <cctype>
#include <unordered_map>

#include "framework/base/text.h"
#include "framework/ir/integers.h"

namespace graft::ir {
namespace {

std::string iterator_name(size_t which) {
  constexpr std::string_view letters = "ijklmnpqrstuvw";
  return which < letters.size() ? text(letters[which]) : text('i', which);
}

// Such as "+" and "<=", but not "max".
bool is_infix(Op op) { return std::isalpha(op_info(op).name.front()) == 0; }

std::string assignment_sign(const Assignment& assignment) {
  if (assignment.accumulator == Accumulator::set) return "=";
  const std::string_view name = op_info(accumulator_info(assignment.accumulator).op).name;
  return assignment.reset ? text('=', name) : text(name, '=');
}

std::string constant_text(double number) {
  return fits_integer(number) ? text(to_integer(number)) : text(number);
}

// Appends `scale * factor` to a sum. An empty factor is 1.
void append_term(std::string& sum, int64_t scale, const std::string& factor) {
  if (scale == 0) return;
  if (scale > 0 && !sum.empty()) sum += '+';
  if (factor.empty()) {
    sum += text(scale);
  } else {
    sum += scale == 1 ? factor : text(scale, '*', factor);
  }
}

// Nodes of one name are numbered as they are met, so no expression here prints two parts: C++ leaves the
// order of a call's arguments to the compiler.
class Printer {
 public:
  explicit Printer(const Nodes& nodes) : nodes_(nodes) {}

  std::string print(const Code& code, const std::string& indent) {
    std::string lines;
    const auto print_kind = [&](const auto& kind) {
      lines += text(indent, head(kind), '\n');
      if constexpr (requires { kind.body; }) lines += print(kind.body, indent + "  ");
    };
    for (const Statement& statement : code) std::visit(print_kind, statement);
    return lines;
  }

  std::string head(const Assignment& assignment) {
    std::string line = print(assignment.target);
    line += text(' ', assignment_sign(assignment), ' ');
    line += print(assignment.value);
    for (size_t i = 0; i < assignment.space.size(); ++i) {
      line += i == 0 ? "    for " : ", ";
      line += text(iterator_name(i), " < ", assignment.space[i]);
    }
    if (assignment.engine != Engine::vector) line += text("    (", to_string(assignment.engine), ')');
    return line;
  }

 private:
  static std::string head(const Block& block) { return block.name + ':'; }
  static std::string head(const Section& section) { return text("section of ", section.rows, " rows:"); }
  static std::string head(const Lazy& /*lazy*/) { return "lazy"; }
  std::string head(const When& when) { return text("when ", print(when.condition), ':'); }

  std::string head(const Loop& loop) {
    return text("loop ", print(loop.counter), " < ", loop.count, loop.reversed ? " backwards:" : ":");
  }

  std::string head(const Function& function) {
    std::string line = function.is_kernel ? "kernel " : "function ";
    line += print(function.name);
    line += text('(', print_list(function.parameters), ')');
    if (!function.locals.empty()) line += " with locals " + print_list(function.locals);
    return line + ':';
  }

  std::string head(const Call& call) {
    const std::string callee = print(call.callee);
    return text(callee, '(', print_list(call.arguments), ')');
  }

  std::string head(const Exchange& exchange) {
    const std::string buffer = print(exchange.buffer);
    if (exchange.kind == Exchange::Kind::start_sum) return text("start all-reduce(", buffer, ')');
    if (exchange.kind == Exchange::Kind::finish_sum) return text("finish all-reduce(", buffer, ')');
    return text(buffer, " = exchange(", print(exchange.source), ')');
  }

  std::string print(const Argument& argument) {
    const std::string name = print(argument.node);
    return argument.bound.empty() ? name : text(name, "(..., ", print_list(argument.bound), ')');
  }

  std::string print(const Expr& expr) {
    if (expr.op == Op::load) return print(expr.access);
    if (expr.op == Op::constant) return expr.is_i64 ? text(expr.integer) : constant_text(expr.number);
    const std::string_view name = op_info(expr.op).name;
    if (is_infix(expr.op))
      return join(expr.args, text(' ', name, ' '), [&](const Expr& arg) { return print_operand(arg); });
    const std::string inside = expr.args.empty() ? print_list(expr.indices) : print_list(expr.args);
    return text(name, '(', inside, ')');
  }

  // Of an infix operation.
  std::string print_operand(const Expr& expr) {
    const bool needs_brackets = !expr.args.empty() && is_infix(expr.op);
    return needs_brackets ? text('(', print(expr), ')') : print(expr);
  }

  std::string print(const Access& access) {
    std::string name = print(access.node);
    if (nodes_[access.node].elements() == 1) return name;
    return text(name, '[', print_list(access.subscripts), ']');
  }

  std::string print(const Subscript& subscript) { return print(subscript.index); }

  std::string print(const Index& index) {
    std::string sum;
    for (size_t i = 0; i < index.scales.size(); ++i) append_term(sum, index.scales[i], iterator_name(i));
    for (const Lookup& lookup : index.lookups) append_term(sum, lookup.scale, print(lookup.source));
    append_term(sum, index.offset, "");
    return sum.empty() ? "0" : sum;
  }

  std::string print(NodeId id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (is_new) {
      const std::string name = name_of(nodes_, id);
      const int namesakes = ++namesakes_[name];
      entry->second = namesakes == 1 ? name : text(name, '#', namesakes);
    }
    return entry->second;
  }

  template <class Part>
  std::string print_list(const std::vector<Part>& parts) {
    return join(parts, ", ", [&](const Part& part) { return print(part); });
  }

  const Nodes& nodes_;
  std::unordered_map<NodeId, std::string> names_;
  std::unordered_map<std::string, int> namesakes_;
};

}  // namespace

std::string_view to_string(Engine engine) {
  constexpr std::array names = {
      "vector",    "matmul",  "convolution", "convolution to image", "convolution to filter",
      "attention", "quantise"};
  return names.at(static_cast<size_t>(engine));
}

std::string to_string(const Code& code, const Nodes& nodes) { return Printer(nodes).print(code, ""); }

std::string to_string(const Assignment& assignment, const Nodes& nodes) {
  return Printer(nodes).head(assignment);
}

}  // namespace graft::ir
