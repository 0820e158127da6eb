#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/hub/hub_cache.h"
#include "cli/hub/hub_client.h"

namespace graft::cli {

/// The files of one commit of a model, which come from the hub as they are needed. It asks about each by
/// name, as mirrors often serve no listings, and never about one that the cache knows.
class HubSnapshot {
 public:
  /// Asks for the commit of the name's revision, by way of files of which the model must have one.
  HubSnapshot(const HubName& name, const HubSettings& settings, const std::vector<std::string>& first_files);

  const std::string& commit() const { return commit_; }

  bool has(const std::string& file);
  /// The file's path in the cache. Throws if the commit lacks it.
  std::string fetch(const std::string& file);

 private:
  HubName name_;
  HubCache cache_;
  HubClient client_;
  std::string commit_;
  std::map<std::string, HubAnswer> answers_;
};

}  // namespace graft::cli
