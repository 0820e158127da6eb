#pragma once

#include <type_traits>
#include <utility>
#include <variant>

#include "framework/ir/code.h"

namespace graft::ir {

/// A straight run is as many assignments and blocks as follow each other without a loop, a condition, a call,
/// a section or an exchange between them. This replaces each one, anywhere in the code, with what
/// `rewrite(run, out)` appends to `out`. It is for passes that reorder a run; one that only walks it is a
/// `ForwardTransform`.
template <class Rewrite>
void rewrite_straight_runs(Code& code, const Rewrite& rewrite) {
  Code out;
  Code run;
  for (Statement& statement : code) {
    if (statement.as<Assignment>() != nullptr || statement.as<Block>() != nullptr) {
      run.push_back(std::move(statement));
      continue;
    }
    rewrite(run, out);
    run.clear();
    std::visit(
        [&]<class Kind>(Kind& kind) {
          // A section's statements are in their final order.
          if constexpr (requires { kind.body; } && !std::is_same_v<Kind, Section>)
            rewrite_straight_runs(kind.body, rewrite);
        },
        statement);
    out.push_back(std::move(statement));
  }
  rewrite(run, out);
  code = std::move(out);
}

}  // namespace graft::ir
