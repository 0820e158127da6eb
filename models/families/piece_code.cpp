#include "models/families/piece_code.h"

#include "optim/unused_scope.h"

namespace graft {

// Its callers round the lengths of pieces themselves.
PieceCode::PieceCode(const LanguageModel& model, int64_t capacity, int64_t sequences)
    : scope(unused_scope(model.graph(), "generator", "position")),
      memory(scope, capacity, sequences),
      piece(scope.graph().labels(scope.name("tokens"),
                                 {.batch = {sequences, Graph::size(scope.name("length"))}})),
      logits(model.next_logits(piece, memory)),
      routine(scope.graph().compile({.round_sizes = false}, memory.writes(), logits)) {}

}  // namespace graft
