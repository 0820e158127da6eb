#pragma once

#include <span>
#include <string>

namespace graft::test {

/// Graft's side of embed_race.py. The words are MODEL TEXTS THREADS SINGLE_TEXTS ROWS.npy.
void time_embedder(std::span<const std::string> words);

}  // namespace graft::test
