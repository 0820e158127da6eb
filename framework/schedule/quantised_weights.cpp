// Decides when each frozen weight is quantised. For a product with many rows that takes a small part of the
// time, so it is done in each run, and the bytes live only for as long as they are used. It goes beside the
// work of the kernel before, where it needs no phase of its own.
//
//   section: u.int8 = quantise(u)                kernel:  u.int8 = quantise(u)            the graph keeps it
//   section: w.int8 = quantise(w)                kernel:  x = ...;  w.int8 = quantise(w)
//   kernel:  x = ...                      =>     kernel:  y =+ x * w.int8                 for 512 rows
//   kernel:  y =+ x * w.int8                     kernel:  z =+ last row of y * u.int8
//   kernel:  z =+ last row of y * u.int8
//
// Needs: fused code, which starts with the sections that the pass `precision` made.

#include "framework/schedule/quantised_weights.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "framework/ir/attention.h"
#include "framework/ir/convolution.h"
#include "framework/ir/matmul.h"
#include "framework/ir/quantise.h"
#include "framework/ir/uses.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A product this soon after another of the same weight, as of the rows that a loop's chunks leave over, finds
// it still quantised. A later one, as in backprop's recomputation, does not keep it in memory meanwhile.
constexpr size_t most_statements_between_uses = 32;

// The quantised weight that the statement makes, if it is such a section.
NodeId weight_made_by(const Statement& statement, const Nodes& nodes) {
  const auto* section = statement.as<Section>();
  if (section == nullptr || !is_quantisation(section->body)) return NodeId::none;
  const NodeId values = as_quantisation(section->body).values.node;
  return nodes[values].storage == Storage::derived ? values : NodeId::none;
}

// An attention, and a convolution that starts threads, must have a kernel to themselves.
bool has_room_for_sections(const Function& kernel) {
  const auto is_convolution = [](const Assignment& each) { return as_convolution(each).has_value(); };
  return kernel.is_kernel && !is_attention(kernel.body.front()) && !any_part(kernel.body, is_convolution);
}

void append_kernel(Code sections, Nodes& nodes, Code& out) {
  if (sections.empty()) return;
  const NodeId name = nodes.add({.storage = Storage::function});
  out.emplace_back(Function{.name = name, .body = std::move(sections), .is_kernel = true});
  out.emplace_back(Call{.callee = name});
}

class WeightPlacer {
 public:
  WeightPlacer(Program& program, const Options& options) : program_(program), options_(options) {}

  void run() {
    Code code = take_out_weights();
    if (weights_.empty()) {
      program_.code = std::move(code);
      return;
    }
    count_rows(code, /*rounds=*/1);
    quantise_the_others_first();
    for (Statement& statement : code) {
      add_before_end(quantise_for(statement));
      program_.code.push_back(std::move(statement));
    }
  }

 private:
  struct Weight {
    Statement section;
    // Of the other operands, over all its products and their loops.
    int64_t rows = 0;
    // Then it is needed wherever that function is called.
    bool is_used_in_function = false;
    // The temporaries that stand for its nodes, and the position of the last statement that read them.
    std::map<NodeId, NodeId> copies;
    size_t last_use = 0;
  };

  // Gives the rest of the code.
  Code take_out_weights() {
    Code rest;
    for (Statement& statement : std::exchange(program_.code, {})) {
      const NodeId values = weight_made_by(statement, program_.nodes);
      if (values == NodeId::none) {
        rest.push_back(std::move(statement));
      } else {
        weights_[values].section = std::move(statement);
      }
    }
    return rest;
  }

  // Calls `f(weight, rows)` for each operand of the assignment that is one of the weights.
  template <class F>
  void for_each_weight(const Assignment& assignment, const F& f) {
    const std::optional<Matmul> matmul = as_matmul(assignment);
    if (!matmul || !matmul->scales) return;
    const auto visit = [&](const Matrix& operand, int64_t other_rows) {
      if (const auto found = weights_.find(operand.access.node); found != weights_.end())
        f(found->second, other_rows);
    };
    visit(matmul->a, matmul->n.extent);
    visit(matmul->b, matmul->m.extent);
  }

  void count_rows(const Code& code, int64_t rounds) {
    for (const Statement& statement : code) {
      if (const auto* loop = statement.as<Loop>()) {
        count_rows(loop->body, rounds * loop->count);
      } else if (const auto* when = statement.as<When>()) {
        count_rows(when->body, rounds);
      } else if (const auto* function = statement.as<Function>()) {
        iter(function->body, [&](const Assignment& assignment) {
          for_each_weight(assignment, [&](Weight& weight, int64_t rows) {
            weight.rows += rounds * rows;
            weight.is_used_in_function |= !function->is_kernel;
          });
        });
      }
    }
  }

  // Leaves in `weights_` only those that are quantised next to their products.
  void quantise_the_others_first() {
    Code sections;
    std::erase_if(weights_, [&](const auto& entry) {
      const Weight& weight = entry.second;
      if (weight.rows > options_.most_rows_for_kept_weights && !weight.is_used_in_function) return false;
      sections.push_back(weight.section);
      return true;
    });
    if (options_.most_rows_for_kept_weights == 0)
      for_each_write(sections, [&](NodeId node) { program_.nodes[node].storage = Storage::temporary; });
    append_kernel(std::move(sections), program_.nodes, program_.code);
    first_statements_ = program_.code.size();
  }

  // Lets the statement read temporaries in place of the weights. Gives the sections that must make them
  // first.
  Code quantise_for(Statement& statement) {
    Code sections;
    const size_t position = program_.code.size();
    map(statement, [&](Assignment& assignment) {
      for_each_weight(assignment, [&](Weight& weight, int64_t /*rows*/) {
        const bool is_at_hand =
            !weight.copies.empty() && position - weight.last_use <= most_statements_between_uses;
        if (!is_at_hand) sections.push_back(copy_section(weight));
        weight.last_use = position;
        use_copies(weight, assignment);
      });
    });
    return sections;
  }

  Statement copy_section(Weight& weight) {
    Nodes& nodes = program_.nodes;
    for_each_write(weight.section, [&](NodeId node) {
      weight.copies[node] = add_temporary(nodes, node, "", nodes[node].dims);
    });
    Statement section = weight.section;
    use_copies(weight, section);
    return section;
  }

  template <class Part>
  static void use_copies(const Weight& weight, Part& part) {
    map(part, [&](NodeId& node) {
      if (const auto found = weight.copies.find(node); found != weight.copies.end()) node = found->second;
    });
  }

  // Into the kernel that the code so far ends with, if there is one: its definition, and then its call.
  void add_before_end(Code sections) {
    if (sections.empty()) return;
    Code& code = program_.code;
    const bool ends_with_call = code.size() > first_statements_ + 1 && code.back().as<Call>() != nullptr;
    auto* const kernel = ends_with_call ? code[code.size() - 2].as<Function>() : nullptr;
    if (kernel != nullptr && options_.fuse && has_room_for_sections(*kernel)) {
      std::ranges::move(sections, std::back_inserter(kernel->body));
    } else {
      append_kernel(std::move(sections), program_.nodes, code);
    }
  }

  Program& program_;
  const Options& options_;
  // By the node of their quantised values.
  std::map<NodeId, Weight> weights_;
  // Those of the first kernel, which may be taken out, and so takes nothing else.
  size_t first_statements_ = 0;
};

}  // namespace

void place_quantised_weights(Program& program, const Options& options) {
  if (options.precision == Precision::int8) WeightPlacer(program, options).run();
}

Code take_kept_weights(Program& program) {
  Code& code = program.code;
  const auto definition = std::ranges::find_if(code, [&](const Statement& statement) {
    const auto* kernel = statement.as<Function>();
    return kernel != nullptr && kernel->is_kernel &&
           weight_made_by(kernel->body.front(), program.nodes) != NodeId::none;
  });
  if (definition == code.end()) return {};
  Function kernel = std::get<Function>(std::move(*definition));
  code.erase(definition);
  std::erase_if(code, [&](const Statement& statement) {
    const auto* call = statement.as<Call>();
    return call != nullptr && call->callee == kernel.name;
  });
  return std::move(kernel.body);
}

}  // namespace graft::scheduler
