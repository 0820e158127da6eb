#pragma once

#include "models/data/tokenizer/piece.h"

namespace graft::tokenization {

/// One of Unicode's NFD, NFC, NFKD and NFKC. Unlike utf8proc's own, it sorts a long run of accents in
/// n log n time, and keeps the tags.
struct NormalForm {
  bool compatible = false;  ///< The K.
  bool composed = false;    ///< The C.

  void operator()(Rewriter& rewriter) const;
};

}  // namespace graft::tokenization
