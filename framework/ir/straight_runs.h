#pragma once

#include "framework/ir/visit.h"

namespace graft::compile {

/// Calls `rewrite(run, out)` on each longest run of assignments and blocks, anywhere in the code.
template <class Rewrite>
void rewrite_straight_runs(ir::Code& code, const Rewrite& rewrite) {
  ir::Code out;
  ir::Code run;
  for (ir::Statement& statement : code) {
    if (statement.as<ir::Assignment>() != nullptr || statement.as<ir::Block>() != nullptr) {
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
void walk_straight_runs(ir::Program& program) {
  rewrite_straight_runs(program.code, [&](ir::Code& run, ir::Code& out) {
    Walker walker(program.nodes);
    for (ir::Statement& statement : run) {
      walker.add(std::get<ir::Assignment>(statement));
      out.push_back(std::move(statement));
    }
  });
}

}  // namespace graft::compile
