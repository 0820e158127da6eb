#include "framework/ir/structure.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <variant>

#include "framework/base/error.h"

namespace graft::ir {
namespace structural {
namespace {

// What counts in each part of the IR. Equality, the hash and the outline all read these lists.
//
// Each function names all of a part's members in a structured binding. So a new member does not compile until
// someone has said here whether it counts, and a new kind of statement does not until it has a function.

auto members(const Node& part) {
  const auto& [origin, dims, type, storage, standing, is_frozen_weight, is_gradient] = part;
  return std::tie(dims, type, storage, standing, is_frozen_weight);
}

auto members(const Access& part) {
  const auto& [node, subscripts] = part;
  return std::tie(node, subscripts);
}

auto members(const Subscript& part) {
  const auto& [index, extent, stride] = part;
  return std::tie(index, extent, stride);
}

auto members(const Index& part) {
  const auto& [offset, scales, lookups] = part;
  // Zeros at the end are the same as no scales.
  std::span used(scales);
  while (!used.empty() && used.back() == 0) used = used.first(used.size() - 1);
  return std::tuple(offset, used, std::span(lookups));
}

auto members(const Lookup& part) {
  const auto& [scale, source, reads_i64] = part;
  return std::tie(scale, source, reads_i64);
}

auto members(const Expr& part) {
  const auto& [op, args, number, access, indices, on_integers, is_i64, integer] = part;
  return std::tie(op, args, number, access, indices, on_integers, is_i64, integer);
}

auto members(const Assignment& part) {
  const auto& [space, target, accumulator, reset, value, engine, where, candidate] = part;
  return std::tie(space, target, accumulator, reset, value, engine);
}

auto members(const Block& part) {
  const auto& [name, body] = part;
  return std::tie(body);
}

auto members(const Loop& part) {
  const auto& [counter, count, reversed, body] = part;
  return std::tie(counter, count, reversed, body);
}

auto members(const When& part) {
  const auto& [condition, body] = part;
  return std::tie(condition, body);
}

auto members(const Section& part) {
  const auto& [rows, body] = part;
  return std::tie(rows, body);
}

auto members(const Function& part) {
  const auto& [name, parameters, locals, body, is_kernel, extra_parameters, max_depth] = part;
  return std::tie(name, parameters, locals, body, is_kernel, extra_parameters, max_depth);
}

auto members(const Argument& part) {
  const auto& [node, bound] = part;
  return std::tie(node, bound);
}

auto members(const Call& part) {
  const auto& [callee, arguments] = part;
  return std::tie(callee, arguments);
}

auto members(const Exchange& part) {
  const auto& [source, buffer, kind] = part;
  return std::tie(source, buffer, kind);
}

std::tuple<> members(const Lazy& /*part*/) {
  throw InternalError("lazy code has no structure until it is forced");
}

auto members(const Nodes& part) {
  const Node* first = part.size() == 0 ? nullptr : &part[NodeId{0}];
  return std::tuple(std::span(first, part.size()));
}

auto members(const ClosedFunction& part) {
  const auto& [nodes, function] = part;
  return std::tie(nodes, function);
}

// A member is a number or an enumerator, a sequence, a statement, or a part with members of its own.

template <class Scalar>
uint64_t bits_of(Scalar scalar) {
  if constexpr (std::is_floating_point_v<Scalar>) {
    return std::bit_cast<uint64_t>(static_cast<double>(scalar));
  } else {
    return static_cast<uint64_t>(scalar);
  }
}

template <class Part>
bool same(const Part& a, const Part& b) {
  if constexpr (std::is_scalar_v<Part>) {
    return bits_of(a) == bits_of(b);
  } else if constexpr (requires { a.begin(); }) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), same<typename Part::value_type>);
  } else if constexpr (std::is_same_v<Part, Statement>) {
    const auto equals_b = [&]<class Kind>(const Kind& kind) { return same(kind, std::get<Kind>(b)); };
    return a.index() == b.index() && std::visit(equals_b, a);
  } else {
    const auto with_members_of_a = [&](const auto&... of_a) {
      return std::apply([&](const auto&... of_b) { return (same(of_a, of_b) && ...); }, members(b));
    };
    return std::apply(with_members_of_a, members(a));
  }
}

// A sequence's size comes first, so parts that differ give different numbers.
template <class Part, class F>
void for_each_scalar(const Part& part, F& f) {
  if constexpr (std::is_scalar_v<Part>) {
    f(part);
  } else if constexpr (requires { part.begin(); }) {
    f(part.size());
    for (const auto& element : part) for_each_scalar(element, f);
  } else if constexpr (std::is_same_v<Part, Statement>) {
    f(part.index());
    std::visit([&](const auto& kind) { for_each_scalar(kind, f); }, part);
  } else {
    std::apply([&](const auto&... member) { (for_each_scalar(member, f), ...); }, members(part));
  }
}

}  // namespace
}  // namespace structural

bool operator==(const ClosedFunction& a, const ClosedFunction& b) { return structural::same(a, b); }

size_t structural_hash(const ClosedFunction& function) {
  uint64_t hash = 0;
  const auto mix = [&](auto scalar) {
    // A rotation and an odd factor mix well enough for a table, and a stage has thousands of numbers.
    constexpr uint64_t odd_factor = 0x9e3779b97f4a7c15;
    hash = (std::rotl(hash, 5) ^ structural::bits_of(scalar)) * odd_factor;
  };
  structural::for_each_scalar(function, mix);
  return hash;
}

Outline outline_of(const Function& function, const Nodes& nodes) {
  Outline outline;
  std::unordered_map<NodeId, size_t> positions;
  const auto number_of = [&](NodeId node) -> uint64_t {
    if (node == NodeId::none) return 0;
    const auto [position, is_new] = positions.try_emplace(node, outline.nodes.size());
    if (is_new) outline.nodes.push_back(node);
    return 1 + position->second;
  };
  const auto put = Match{[&](NodeId node) { outline.structure.push_back(number_of(node)); },
                         [&](auto scalar) { outline.structure.push_back(structural::bits_of(scalar)); }};
  structural::for_each_scalar(function.body, put);
  structural::for_each_scalar(function.locals, put);
  for (const NodeId node : outline.nodes) structural::for_each_scalar(nodes[node], put);
  return outline;
}

}  // namespace graft::ir
