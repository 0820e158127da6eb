#pragma once

#include <cstdint>
#include <string>

namespace graft::cli {

/// What a command needs of a model on the hub.
enum class Needed : uint8_t {
  model,      ///< Its settings, its tokenizer and its weights.
  tokenizer,  ///< Only its text files, whatever its family.
  adapter,    ///< A PEFT folder.
};

struct FetchOptions {
  Needed needed = Needed::model;
  /// Takes a whole copy in the cache without asking whether there is a newer one.
  bool prefers_cache = false;
};

/// For hf://ORG/NAME[@REVISION], the model's folder in the Hugging Face cache, after fetching what it lacks.
/// Any other path is returned as it is.
std::string local_path(const std::string& path, const FetchOptions& options = {});

}  // namespace graft::cli
