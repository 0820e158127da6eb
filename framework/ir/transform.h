#pragma once

#include <concepts>
#include <utility>
#include <variant>

#include "framework/ir/visit.h"

namespace graft::ir {

/// The Down, Acc or Up of a pass that needs none.
struct Nothing {
  static Nothing empty() { return {}; }
  static Nothing empty_for_lazy() { return {}; }
  static Nothing combine(Nothing /*a*/, Nothing /*b*/) { return {}; }
};

template <class Up>
concept UpValue = requires(Up up) {
  { Up::empty() } -> std::same_as<Up>;
  { Up::empty_for_lazy() } -> std::same_as<Up>;
  { Up::combine(std::move(up), std::move(up)) } -> std::same_as<Up>;
};

/// The base of a rewrite pass, which changes code in place.
///
/// | Value | Goes | In `remove_dead_code` |
/// |---|---|---|
/// | `Down` | from a parent to each child | whether to remove, or only to look |
/// | `Acc` | through the whole walk, depth first | the nodes that later code reads |
/// | `Up` | from the children, combined, to their parent | whether any statement of a body is needed |
///
/// A pass hides the hooks that it needs: `sequence`, `statement` and `expression`. To go on, a hook calls
/// `on(part)`, which runs that part's hook, or `over(part)`, which skips it and runs its children's.
///
/// Lazy code is not forced. It keeps copies of the pass, `Down` and `Acc`, and is rewritten when it is
/// forced. Its parent gets `Up::empty_for_lazy()` meanwhile.
template <class Pass, class Down = Nothing, class Acc = Nothing, UpValue Up = Nothing>
class Transform {
 public:
  Up run(Code& code, const Down& down = {}, Acc acc = {}) { return on(code, down, acc); }

  Up sequence(Code& code, const Down& down, Acc& acc) { return over(code, down, acc); }
  Up statement(Statement& statement, const Down& down, Acc& acc) { return over(statement, down, acc); }
  Up expression(Expr& expr, const Down& down, Acc& acc) { return over(expr, down, acc); }

 protected:
  Transform() = default;

  Up on(Code& code, const Down& down, Acc& acc) { return pass().sequence(code, down, acc); }
  Up on(Statement& statement, const Down& down, Acc& acc) { return pass().statement(statement, down, acc); }
  Up on(Expr& expr, const Down& down, Acc& acc) { return pass().expression(expr, down, acc); }

  template <class Part>
  Up over(Part& part, const Down& down, Acc& acc) {
    if constexpr (Is<Part, Lazy>) {
      part.force = [force = std::move(part.force), pass = pass(), down, acc] {
        Code code = force();
        Pass(pass).run(code, down, acc);
        return code;
      };
      return Up::empty_for_lazy();
    } else if constexpr (Is<Part, Statement>) {
      return std::visit([&](auto& kind) { return over(kind, down, acc); }, part);
    } else {
      Up up = Up::empty();
      for_each_child(part, [&]<class Child>(Child& child) {
        if constexpr (Is<Child, Code> || Is<Child, Statement> || Is<Child, Expr>) {
          Up next = on(child, down, acc);
          up = Up::combine(std::move(up), std::move(next));
        }
      });
      return up;
    }
  }

  Pass& pass() { return static_cast<Pass&>(*this); }
};

/// Replaces each assignment with the statements that `rewrite(assignment, out)` appends to `out`.
template <class Rewrite>
void rewrite_assignments(Code& code, const Rewrite& rewrite) {
  map(code, [rewrite](Code& sequence) {
    Code out;
    out.reserve(sequence.size());
    for (Statement& statement : sequence) {
      if (auto* assignment = statement.as<Assignment>()) {
        rewrite(std::move(*assignment), out);
      } else {
        out.push_back(std::move(statement));
      }
    }
    sequence = std::move(out);
  });
}

}  // namespace graft::ir
