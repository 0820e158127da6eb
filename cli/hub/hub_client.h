#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cli/hub/http.h"
#include "cli/hub/hub_name.h"
#include "cli/hub/hub_settings.h"
#include "framework/base/error.h"

namespace graft::cli {

/// The hub cannot be reached, or will not give the model. A copy in the cache may serve instead.
class HubUnavailable : public Error {
 public:
  using Error::Error;
};

/// What the hub says of a file. The commit and the hash are safe as names in the cache.
struct HubFile {
  std::string name;
  std::string commit;
  std::string hash;
  int64_t size = 0;
};

struct HubAnswer {
  std::optional<HubFile> file;
  /// Whether the hub said that the revision lacks the file. A mirror's bare 404 may be true just for now.
  bool is_surely_absent = false;
};

/// Asks the hub for one model's files.
class HubClient {
 public:
  HubClient(HubName name, const HubSettings& settings);

  HubAnswer ask_about(const std::string& revision, const std::string& file);

  /// Fetches what `incomplete` still lacks, and checks its size and hash. If the transfer fails, what has
  /// come stays for the next time. If the check fails, nothing does.
  void download(const HubFile& file, const std::filesystem::path& incomplete);

 private:
  std::string url_of(const std::string& revision, const std::string& file) const;
  void fetch_rest(const HubFile& file, const std::filesystem::path& incomplete);
  /// Says what went wrong, and what to do about it.
  HubUnavailable refusal(const HttpResponse& response, const std::string& file) const;

  HubName name_;
  HubSettings settings_;
  HttpClient http_;
};

}  // namespace graft::cli
