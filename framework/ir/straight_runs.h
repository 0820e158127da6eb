#pragma once

#include "framework/ir/visit.h"

namespace graft::ir {

/// Calls `rewrite(run, out)` on each longest run of assignments and blocks, anywhere in the code.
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
        [&](auto& kind) {
          if constexpr (requires { kind.body; }) rewrite_straight_runs(kind.body, rewrite);
        },
        statement);
    out.push_back(std::move(statement));
  }
  rewrite(run, out);
  code = std::move(out);
}

/// For flat code: hands the assignments of each such run, in order, to `add` of a new `Walker(nodes)`.
template <class Walker>
void walk_straight_runs(Program& program) {
  rewrite_straight_runs(program.code, [&](Code& run, Code& out) {
    Walker walker(program.nodes);
    for (Statement& statement : run) {
      walker.add(std::get<Assignment>(statement));
      out.push_back(std::move(statement));
    }
  });
}

}  // namespace graft::ir
