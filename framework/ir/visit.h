#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include <variant>

#include "framework/ir/code.h"

/// The traversals. Each takes any part of the IR as its root, and a function that accepts the kinds of part
/// that it cares about: Code, Statement or one of its kinds, Expr, Access, Subscript, Index, NodeId.
///
///     iter(code, [&](const Access& access) { names.insert(access.node); });
///
/// Origins stay in the node table, out of sight, and lazy code is not forced.
namespace graft::ir {

template <class Part, class Kind>
concept Is = std::same_as<std::remove_const_t<Part>, Kind>;

/// Calls `visit` on each direct child. This is the only place that knows the shape of the whole IR.
template <class Part, class Visit>
void for_each_child(Part& part, Visit&& visit) {
  const auto each = [&](auto& children) {
    for (auto& child : children) visit(child);
  };
  if constexpr (Is<Part, Code>) {
    each(part);
  } else if constexpr (Is<Part, Statement>) {
    std::visit(visit, part);
  } else if constexpr (Is<Part, Assignment>) {
    visit(part.value);
    visit(part.target);
  } else if constexpr (Is<Part, Block> || Is<Part, Section>) {
    visit(part.body);
  } else if constexpr (Is<Part, Loop>) {
    visit(part.counter);
    visit(part.body);
  } else if constexpr (Is<Part, When>) {
    visit(part.condition);
    visit(part.body);
  } else if constexpr (Is<Part, Function>) {
    visit(part.name);
    each(part.parameters);
    each(part.locals);
    visit(part.body);
  } else if constexpr (Is<Part, Call>) {
    visit(part.callee);
    each(part.arguments);
  } else if constexpr (Is<Part, Argument>) {
    visit(part.node);
    each(part.bound);
  } else if constexpr (Is<Part, Exchange>) {
    visit(part.source);
    visit(part.buffer);
  } else if constexpr (Is<Part, Expr>) {
    each(part.args);
    each(part.indices);
    if (part.op == Op::load) visit(part.access);
  } else if constexpr (Is<Part, Access>) {
    visit(part.node);
    each(part.subscripts);
  } else if constexpr (Is<Part, Subscript>) {
    visit(part.index);
  } else if constexpr (Is<Part, Index>) {
    for (auto& lookup : part.lookups) visit(lookup.source);
  } else {
    static_assert(Is<Part, NodeId> || Is<Part, Lazy>);
  }
}

namespace detail {

// Converts to exactly `Part&`, so that a function on statements is not also called for each kind of them.
template <class Part>
struct Exactly {
  template <class Wanted>
    requires std::same_as<std::remove_const_t<Wanted>, std::remove_const_t<Part>>
  operator Wanted&() const;
};

template <class F, class Part, class... Before>
concept Accepts = std::invocable<F&, Before..., Exactly<Part>> && std::invocable<F&, Before..., Part&>;

template <class F, class... Kinds>
concept AcceptsAny = (Accepts<F, Kinds> || ...);

// Most of the IR lies inside assignments. A walk that wants only statements need not go there.
template <class F, class Part>
concept FindsNothingIn = Is<Part, Assignment> && !AcceptsAny<F, Expr, Access, Subscript, Index, NodeId>;

}  // namespace detail

/// Calls `f(part)`, parents first.
template <class Part, class F>
void iter(const Part& root, F&& f) {
  if constexpr (detail::Accepts<F, const Part>) f(root);
  if constexpr (!detail::FindsNothingIn<F, Part>)
    for_each_child(root, [&](const auto& child) { iter(child, f); });
}

/// Lets `f(part)` rewrite parts in place, children first. Lazy code keeps a copy of `f` for when it is
/// forced.
template <class Part, class F>
void map(Part& root, const F& f) {
  if constexpr (Is<Part, Lazy>) {
    root.force = [force = std::move(root.force), f] {
      Code code = force();
      map(code, f);
      return code;
    };
  }
  if constexpr (!detail::FindsNothingIn<const F, Part>)
    for_each_child(root, [&](auto& child) { map(child, f); });
  if constexpr (detail::Accepts<const F, Part>) f(root);
}

/// Threads `total = f(total, part)` through the parts, parents first.
template <class Part, class Total, class F>
Total reduce(const Part& root, Total total, const F& f) {
  if constexpr (detail::Accepts<const F, const Part, Total>) total = f(std::move(total), root);
  for_each_child(root, [&](const auto& child) { total = ir::reduce(child, std::move(total), f); });
  return total;
}

/// Whether `holds(part)` for some part. It looks no further than the first.
template <class Part, class F>
bool any_part(const Part& root, const F& holds) {
  bool found = false;
  if constexpr (detail::Accepts<const F, const Part>) found = holds(root);
  if constexpr (!detail::FindsNothingIn<const F, Part>)
    for_each_child(root, [&](const auto& child) { found = found || any_part(child, holds); });
  return found;
}

/// Whether the root is or holds a part of this kind: `contains<Call>(loop.body)`.
template <class Kind, class Part>
bool contains(const Part& root) {
  return any_part(root, [](const Kind& /*part*/) { return true; });
}

/// `map` and `reduce` at once: `f(total, part)` may rewrite the part, children first. Lazy code starts from
/// the total so far.
template <class Part, class Total, class F>
Total map_reduce(Part& root, Total total, const F& f) {
  if constexpr (Is<Part, Lazy>) {
    root.force = [force = std::move(root.force), total, f] {
      Code code = force();
      map_reduce(code, total, f);
      return code;
    };
  }
  for_each_child(root, [&](auto& child) { total = map_reduce(child, std::move(total), f); });
  if constexpr (detail::Accepts<const F, Part, Total>) total = f(std::move(total), root);
  return total;
}

}  // namespace graft::ir
