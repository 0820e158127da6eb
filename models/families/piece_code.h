#pragma once

#include <cstdint>

#include "models/families/model.h"

namespace graft {

/// A language model's compiled code for the next piece of some sequences, with a memory of one capacity. The
/// routine has a plan for each length of a piece, whatever its position.
struct PieceCode {
  PieceCode(const LanguageModel& model, int64_t capacity, int64_t sequences);

  Scope scope;
  SequenceMemory memory;
  Tensor piece;   ///< The input [sequences, length].
  Tensor logits;  ///< [sequences, vocabulary]
  Routine routine;
};

}  // namespace graft
