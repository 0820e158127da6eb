#include "cli/hub/cached_copy.h"

#include <algorithm>
#include <optional>

#include "cli/hub/hub_cache.h"
#include "framework/base/text.h"
#include "framework/io/folder_files.h"
#include "models/families/folders/model_folder.h"

namespace graft::cli {
namespace {

// Those that the model is known to have.
std::vector<std::string> files_known_of(const HubCache& cache, const std::string& commit, Needed needed) {
  if (needed == Needed::adapter) return {adapter_weights_file};
  FolderListing listed;
  for (const std::string_view file : text_file_names()) {
    if (cache.is_listed(commit, std::string(file))) listed.names.emplace_back(file);
  }
  std::vector<std::string> files = text_files(listed);
  if (needed == Needed::tokenizer) return files;

  const bool is_sharded = !cache.has(commit, weights_file) && cache.has(commit, shard_index_file);
  const std::vector<std::string> weights = is_sharded ? shards_in_index(list_folder(cache.snapshot(commit)))
                                                      : std::vector<std::string>{weights_file};
  files.insert(files.end(), weights.begin(), weights.end());
  return files;
}

// Those that the model may have. Every library fetches the tokenizer's other files along with its config.
std::vector<std::string> files_to_be_sure_of(const std::string& folder, Needed needed) {
  if (needed == Needed::adapter) return {};
  if (needed == Needed::tokenizer) return {tokenizer_file, tokenizer_config_file};
  return decisive_files(list_folder(folder));
}

std::string fault_of_copy(const HubCache& cache, const std::string& commit, Needed needed) {
  const auto is_cached = [&](const std::string& file) { return cache.has(commit, file); };
  const std::vector<std::string> first = first_files(needed);
  if (std::ranges::none_of(first, is_cached)) return text("; it lacks ", first.front());
  for (const std::string& file : files_known_of(cache, commit, needed)) {
    if (!is_cached(file)) return text("; it lacks ", file);
  }

  const std::string folder = cache.snapshot(commit);
  for (const std::string& file : files_to_be_sure_of(folder, needed)) {
    if (is_cached(file) || cache.is_known_absent(commit, file) || cache.was_not_served(commit, file))
      continue;
    return text("; it lacks ", file,
                ", which changes the results if the model has one. Run this once online, ",
                "or name the folder ", folder, " to use it as it is");
  }
  return "";
}

}  // namespace

std::vector<std::string> first_files(Needed needed) {
  if (needed == Needed::adapter) return {adapter_config_file};
  if (needed == Needed::tokenizer) return {tokenizer_file, word_list_file};
  return {config_file};
}

CachedCopy cached_copy(const HubName& name, const HubSettings& settings, Needed needed) {
  const HubCache cache(settings.cache, name.repository);
  const std::optional<std::string> commit = cache.commit_of(name.revision);
  if (!commit) return {};
  return {.folder = cache.snapshot(*commit), .fault = fault_of_copy(cache, *commit, needed)};
}

}  // namespace graft::cli
