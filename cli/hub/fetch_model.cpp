#include "cli/hub/fetch_model.h"

#include <algorithm>
#include <vector>

#include "cli/console.h"
#include "cli/hub/cached_copy.h"
#include "cli/hub/hub_snapshot.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "models/families/folders/model_folder.h"

namespace graft::cli {
namespace {

// The files that a model's folder might need, of those that the snapshot has.
FolderListing listing_of(HubSnapshot& snapshot, const HubName& name, Needed needed) {
  FolderListing listing{.path = name.written};
  listing.read = [&snapshot](const std::string& file) { return read_folder_text(snapshot.fetch(file)); };
  const auto list_if_there = [&](const std::string& file) {
    if (snapshot.has(file)) listing.names.push_back(file);
    return listing.has(file);
  };
  for (const std::string_view file : text_file_names()) list_if_there(std::string(file));
  if (needed == Needed::tokenizer) return listing;
  for (const SentenceModule& module : sentence_modules(listing)) {
    const std::string its_config = text(module.path, '/', config_file);
    if (!travels_with_model(its_config) || !list_if_there(its_config)) continue;
    if (module.type.ends_with(".Dense")) list_if_there(text(module.path, '/', weights_file));
  }
  if (list_if_there(weights_file)) return listing;
  if (list_if_there(shard_index_file)) {
    for (const std::string& shard : shards_in_index(listing)) list_if_there(shard);
  } else {
    list_if_there("pytorch_model.bin");  // Never fetched, but the refusal then says what to do.
  }
  return listing;
}

std::vector<std::string> files_to_fetch(HubSnapshot& snapshot, const HubName& name, Needed needed) {
  if (needed == Needed::adapter) {
    // This small file is enough for the command to say that the adapter's own tokenizer is not used.
    if (snapshot.has(tokenizer_config_file))
      return {adapter_config_file, tokenizer_config_file, adapter_weights_file};
    return {adapter_config_file, adapter_weights_file};
  }
  const FolderListing listing = listing_of(snapshot, name, needed);
  std::vector<std::string> files = needed == Needed::tokenizer ? text_files(listing) : files_needed(listing);
  // The tokenizer and the weights come last, so that an interrupted fetch is never taken for a whole copy.
  const auto comes_early = [](const std::string& file) {
    return travels_with_model(file) && file != tokenizer_file && file != word_list_file;
  };
  std::ranges::stable_partition(files, comes_early);
  return files;
}

std::string fetch_from_hub(const HubName& name, const HubSettings& settings, Needed needed) {
  HubSnapshot snapshot(name, settings, first_files(needed));
  for (const std::string& file : files_to_fetch(snapshot, name, needed)) snapshot.fetch(file);

  // The revision moves on only now, and not for a tokenizer alone, so that an older copy stays usable
  // offline.
  const HubCache cache(settings.cache, name.repository);
  if (needed != Needed::tokenizer || !cache.commit_of(name.revision)) {
    cache.remember_commit(name.revision, snapshot.commit());
  }
  return cache.snapshot(snapshot.commit());
}

}  // namespace

std::string local_path(const std::string& path, const FetchOptions& options) {
  if (!is_hub_name(path)) return path;
  const HubName name = parse_hub_name(path);
  const HubSettings settings = hub_settings_from_environment();

  if (settings.is_offline || options.prefers_cache) {
    const CachedCopy copy = cached_copy(name, settings, options.needed);
    if (copy.is_whole()) return copy.folder;
    if (settings.is_offline) {
      throw file_error(path, "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids fetching it, and the cache in ",
                       settings.cache.string(), " has no whole copy", copy.fault);
    }
  }
  try {
    return fetch_from_hub(name, settings, options.needed);
  } catch (const HubUnavailable& fault) {
    const CachedCopy copy = cached_copy(name, settings, options.needed);
    if (copy.folder.empty()) throw;
    if (!copy.is_whole()) throw Error(text(fault.what(), ". The cache has no whole copy", copy.fault));
    say(text("note: ", fault.what(), ". Using the copy in the cache"));
    return copy.folder;
  }
}

}  // namespace graft::cli
