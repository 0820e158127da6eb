#pragma once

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
/// `Down` is handed from parent to child, `Acc` is threaded depth first, and `Up` is returned to the parent.
/// A pass hides the hooks that it needs: `statement`, `expression` and `sequence`. A hook recurses either
/// directly `on` a part, which calls that part's hook, or skipping `over` it to its children.
/// Lazy code is not forced: it keeps copies of the pass, `Down` and `Acc`, and is rewritten when it is
/// forced.
template <class Pass, class Down = Nothing, class Acc = Nothing, UpValue Up = Nothing>
class Transform {
 public:
  Up run(Code& code, const Down& down = {}, Acc acc = {}) { return on(code, down, acc); }

  Up sequence(Code& code, const Down& down, Acc& acc) { return over(code, down, acc); }
  Up statement(Statement& statement, const Down& down, Acc& acc) { return over(statement, down, acc); }
  Up expression(Expr& expr, const Down& down, Acc& acc) { return over(expr, down, acc); }

 protected:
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

 private:
  friend Pass;
  Transform() = default;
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
