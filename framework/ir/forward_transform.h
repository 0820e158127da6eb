#pragma once

#include <utility>

#include "framework/ir/transform.h"

namespace graft::ir {

/// The Acc of a `ForwardTransform`.
template <class Known>
struct WalkedSoFar {
  Known known;
  Code rewritten;
};

/// The transform of a pass that walks each sequence from its start, and rewrites an assignment by what it has
/// learnt from those before. That knowledge is `Known`. Each body starts with an empty one, since a loop's
/// may follow itself, and a function's any call.
///
/// The pass defines this hook, which appends whatever replaces the assignment to `out`:
///
///     void assignment(Assignment assignment, Known& known, Code& out);
///
/// It may also hide `barrier` and `end_of_sequence`.
template <class Pass, class Known>
class ForwardTransform : public Transform<Pass, Nothing, WalkedSoFar<Known>> {
 public:
  /// Comes before any other statement is appended, once its body is rewritten. Forgetting all is always safe.
  static void barrier(const Statement& /*statement*/, Known& known, Code& /*out*/) { known = {}; }
  static void end_of_sequence(Known& /*known*/, Code& /*out*/) {}

  Nothing sequence(Code& code, const Nothing& down, WalkedSoFar<Known>& /*outer*/) {
    WalkedSoFar<Known> walked;
    walked.rewritten.reserve(code.size());
    this->over(code, down, walked);
    this->pass().end_of_sequence(walked.known, walked.rewritten);
    code = std::move(walked.rewritten);
    return {};
  }

  Nothing statement(Statement& statement, const Nothing& down, WalkedSoFar<Known>& walked) {
    if (auto* assignment = statement.as<Assignment>()) {
      this->pass().assignment(std::move(*assignment), walked.known, walked.rewritten);
      return {};
    }
    this->over(statement, down, walked);
    this->pass().barrier(statement, walked.known, walked.rewritten);
    walked.rewritten.push_back(std::move(statement));
    return {};
  }
};

}  // namespace graft::ir
