#pragma once

#include <string>
#include <vector>

#include "cli/hub/fetch_model.h"
#include "cli/hub/hub_name.h"
#include "cli/hub/hub_settings.h"

// Whether the cache alone can serve a model. Other libraries fill it too, each with just the files that it
// reads.

namespace graft::cli {

constexpr const char* tokenizer_file = "tokenizer.json";
constexpr const char* tokenizer_config_file = "tokenizer_config.json";
constexpr const char* adapter_config_file = "adapter_config.json";
constexpr const char* adapter_weights_file = "adapter_model.safetensors";

/// The folder is of no use without one of these.
std::vector<std::string> first_files(Needed needed);

struct CachedCopy {
  /// Empty if the revision was never fetched.
  std::string folder;
  /// Why it cannot serve, as the end of a message. Empty if it can, or if there is no folder.
  std::string fault;

  bool is_whole() const { return !folder.empty() && fault.empty(); }
};

CachedCopy cached_copy(const HubName& name, const HubSettings& settings, Needed needed);

}  // namespace graft::cli
