// Adds a product straight to what it would be added to later, as an adapter's change is to its base. The
// matmul then accumulates, and a result and a pass over memory are saved.
//
//   base =+ x * w                      base =+ x * w
//   change =+ narrow * b       =>      base += narrow * b
//   y = base + change                  y = base
//
// Needs: flat code. Both terms are products that nothing else reads. The copy is left for `propagate_copies`.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/product.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// Whether the statement is `y = a + b`, of two results of products that it reads alike.
bool adds_two_products(const Assignment& sum, const PerNode<bool>& is_product, const Nodes& nodes) {
  const Expr& value = sum.value;
  if (value.op != Op::add || !value.left().is_load() || !value.right().is_load()) return false;
  const Access& a = value.left().access;
  const Access& b = value.right().access;
  return is_product[a.node] && is_product[b.node] && a.node != b.node && a.subscripts == b.subscripts &&
         nodes[a.node].elements() == nodes[b.node].elements();
}

// The positions of the products that make up a node, if one statement after them is all that reads it.
std::optional<std::vector<size_t>> products_in(NodeId node, const Uses& uses, const Program& program) {
  const std::span<const Use> all = uses.of(node);
  std::vector<size_t> positions;
  for (const Use& use : all.first(all.size() - 1)) {
    const auto* writer = program.code[use.position].as<Assignment>();
    if (!use.writes || writer == nullptr || writer->engine != Engine::vector) return std::nullopt;
    if (!as_product(*writer, program.nodes) || writer->reset != positions.empty()) return std::nullopt;
    positions.push_back(use.position);
  }
  if (positions.empty() || all.back().writes) return std::nullopt;
  return positions;
}

}  // namespace

void add_products_in_place(Program& program) {
  PerNode<bool> is_product(program.nodes.size(), false);
  std::optional<Uses> uses;  // Made once a sum is found. Only its positions stay good.
  for (Statement& statement : program.code) {
    auto* sum = statement.as<Assignment>();
    if (sum == nullptr) continue;
    if (sum->reset && program.nodes[sum->target.node].storage == Storage::temporary)
      is_product[sum->target.node] = as_product(*sum, program.nodes).has_value();
    if (!adds_two_products(*sum, is_product, program.nodes)) continue;

    if (!uses) uses.emplace(program.code);
    Expr* earlier = &sum->value.left();
    Expr* later = &sum->value.right();
    auto kept = products_in(earlier->access.node, *uses, program);
    auto moved = products_in(later->access.node, *uses, program);
    if (!kept || !moved) continue;
    if (moved->front() < kept->front()) {
      std::swap(earlier, later);
      std::swap(kept, moved);
    }

    for (const size_t position : *moved) {
      auto& product = std::get<Assignment>(program.code[position]);
      product.target.node = earlier->access.node;
      product.reset = false;
    }
    sum->value = Expr(*earlier);
  }
}

}  // namespace graft::compile
