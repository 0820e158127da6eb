#include "models/families/piece_code.h"

#include "optim/unused_scope.h"

namespace graft {
namespace {

// Lengths are rounded before they get here, to fewer than this many.
constexpr size_t most_piece_lengths = 32;

}  // namespace

PieceCode::PieceCode(const LanguageModel& model, int64_t capacity, int64_t sequences)
    : scope(unused_scope(model.graph(), "generator", "position")),
      memory(scope, capacity, sequences),
      piece(scope.graph().labels(scope.name("tokens"),
                                 {.batch = {sequences, Graph::size(scope.name("length"))}})),
      logits(model.next_logits(piece, memory)),
      routine(scope.graph().compile({.max_plans = most_piece_lengths, .round_sizes = false}, memory.writes(),
                                    logits)) {}

}  // namespace graft
