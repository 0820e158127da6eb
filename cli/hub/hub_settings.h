#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "cli/hub/http.h"

namespace graft::cli {

/// What the environment tells Hugging Face's own client. docs/commands.md lists the variables.
struct HubSettings {
  std::string endpoint;  ///< Without a slash at its end.
  std::filesystem::path cache;
  bool is_offline = false;
  bool shows_progress = true;
  std::chrono::seconds question_timeout;  ///< For an answer about a file.
  std::chrono::seconds download_timeout;  ///< For the next bytes of a file.
  HttpSettings http;
};

/// Throws if a variable is malformed.
HubSettings hub_settings_from_environment();

}  // namespace graft::cli
