#include "framework/ir/printer.h"

#include <array>
#include <bit>
#include <cctype>
#include <unordered_map>

#include "framework/ir/integers.h"
#include "framework/ir/visit.h"

namespace graft::ir {
namespace {

std::string iterator_name(size_t which) {
  constexpr std::string_view letters = "ijklmnpqrstuvw";
  return which < letters.size() ? text(letters[which]) : text('i', which);
}

bool is_symbol(std::string_view name) { return std::isalpha(name.front()) == 0; }

class Printer {
 public:
  // With `named`, the text is exact and nodes are numbered; without, it is for people.
  explicit Printer(const Nodes& nodes, std::vector<NodeId>* named = nullptr) : nodes_(nodes), named_(named) {}

  std::string print(const Code& code, const std::string& indent) {
    std::string lines;
    for (const Statement& statement : code) {
      lines += indent;
      lines += std::visit([&](const auto& kind) { return head(kind); }, statement);
      lines += '\n';
      std::visit(
          [&](const auto& kind) {
            if constexpr (requires { kind.body; }) lines += print(kind.body, indent + "  ");
          },
          statement);
    }
    return lines;
  }

  std::string head(const Assignment& assignment) {
    std::string line = print(assignment.target);
    line += text(' ', sign(assignment), ' ');
    line += print(assignment.value, false);
    for (size_t i = 0; i < assignment.space.size(); ++i) {
      line += text(i == 0 ? "    for " : ", ", iterator_name(i), " < ", assignment.space[i]);
    }
    return assignment.engine == Engine::vector ? line
                                               : text(line, "    (", to_string(assignment.engine), ')');
  }

 private:
  std::string head(const Block& block) const { return text(named_ != nullptr ? "" : block.name, ':'); }
  std::string head(const When& when) { return text("when ", print(when.condition), ':'); }
  std::string head(const Loop& loop) {
    return text("loop ", print(loop.counter), " < ", loop.count, loop.reversed ? " backwards:" : ":");
  }
  std::string head(const Function& function) {
    std::string line = text(function.is_kernel ? "kernel " : "function ", print(function.name));
    line += text('(', print(function.parameters), ')');
    return line + (function.locals.empty() ? ":" : text(" with locals ", print(function.locals), ':'));
  }
  std::string head(const Call& call) {
    const std::string callee = print(call.callee);
    const auto argument = [&](const Argument& passed) {
      const std::string name = print(passed.node);
      return passed.bound.empty() ? name : text(name, "(..., ", print(passed.bound), ')');
    };
    return text(callee, '(', join(call.arguments, ", ", argument), ')');
  }
  std::string head(const Exchange& exchange) {
    const std::string buffer = print(exchange.buffer);
    if (exchange.kind == Exchange::Kind::start_sum) return text("start all-reduce(", buffer, ')');
    if (exchange.kind == Exchange::Kind::finish_sum) return text("finish all-reduce(", buffer, ')');
    return text(buffer, " = exchange(", print(exchange.source), ')');
  }
  static std::string head(const Section& section) { return text("section of ", section.rows, " rows:"); }
  static std::string head(const Lazy& /*lazy*/) { return "lazy"; }

  static std::string sign(const Assignment& assignment) {
    if (assignment.accumulator == Accumulator::set) return "=";
    const std::string_view name = op_info(accumulator_info(assignment.accumulator).op).name;
    return assignment.reset ? text('=', name) : text(name, '=');
  }

  std::string print(const Expr& expr, bool nested) {
    if (expr.op == Op::load) return print(expr.access);
    if (expr.op == Op::constant) {
      if (named_ != nullptr) return text(std::bit_cast<uint64_t>(expr.number));
      return fits_integer(expr.number) ? text(to_integer(expr.number)) : text(expr.number);
    }
    std::string name(op_info(expr.op).name);
    if (named_ != nullptr && expr.on_integers) name += ".i32";
    if (is_symbol(name)) {
      const std::string both =
          join(expr.args, text(' ', name, ' '), [&](const Expr& arg) { return print(arg, true); });
      return nested ? text('(', both, ')') : both;
    }
    const std::string args = join(expr.args, ", ", [&](const Expr& arg) { return print(arg, false); });
    return text(name, '(', args, join(expr.indices, ", ", [&](const Index& index) { return print(index); }),
                ')');
  }

  std::string print(const Access& access) {
    std::string name = print(access.node);
    if (named_ == nullptr && nodes_[access.node].elements() == 1) return name;
    const auto subscript = [&](const Subscript& axis) {
      return print(axis.index) + (named_ != nullptr ? text(':', axis.extent, ':', axis.stride) : "");
    };
    return text(name, '[', join(access.subscripts, ", ", subscript), ']');
  }

  std::string print(const Index& index) {
    std::string sum;
    const auto add = [&](int64_t scale, const std::string& factor) {
      if (scale == 0) return;
      if (scale > 0 && !sum.empty()) sum += '+';
      sum += factor.empty() ? text(scale) : scale == 1 ? factor : text(scale, '*', factor);
    };
    for (size_t i = 0; i < index.scales.size(); ++i) add(index.scales[i], iterator_name(i));
    for (const Lookup& lookup : index.lookups) add(lookup.scale, print(lookup.source));
    add(index.offset, "");
    return sum.empty() ? "0" : sum;
  }

  std::string print(const std::vector<NodeId>& ids) {
    return join(ids, ", ", [&](NodeId id) { return print(id); });
  }

  std::string print(NodeId id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (is_new && named_ != nullptr) {
      entry->second =
          text(holds_floats(nodes_[id].type) ? 'f' : 'n', named_->size(), '_', nodes_[id].elements());
      named_->push_back(id);
    } else if (is_new) {
      const std::string name = name_of(nodes_, id);
      const int uses = ++uses_[name];
      entry->second = uses == 1 ? name : text(name, '#', uses);
    }
    return entry->second;
  }

  const Nodes& nodes_;
  std::vector<NodeId>* named_;
  std::unordered_map<NodeId, std::string> names_;
  std::unordered_map<std::string, int> uses_;
};

}  // namespace

std::string_view to_string(Engine engine) {
  constexpr std::array names = {"vector", "matmul", "convolution", "convolution to image",
                                "convolution to filter"};
  return names.at(static_cast<size_t>(engine));
}

std::string to_string(const Code& code, const Nodes& nodes) { return Printer(nodes).print(code, ""); }

std::string to_string(const Assignment& assignment, const Nodes& nodes) {
  return Printer(nodes).head(assignment);
}

std::string structure_of(const Code& code, const Nodes& nodes, std::vector<NodeId>& named) {
  return Printer(nodes, &named).print(code, "");
}

}  // namespace graft::ir
