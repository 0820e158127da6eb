#include "cli/hub/fetch_model.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "cli/console.h"
#include "cli/hub/hub_snapshot.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "models/families/folders/model_folder.h"

namespace graft::cli {
namespace {

constexpr const char* tokenizer_file = "tokenizer.json";
constexpr const char* adapter_config_file = "adapter_config.json";
constexpr const char* adapter_weights_file = "adapter_model.safetensors";

// The folder is of no use without one of these.
std::vector<std::string> first_files(Needed needed) {
  if (needed == Needed::adapter) return {adapter_config_file};
  if (needed == Needed::tokenizer) return {tokenizer_file, word_list_file};
  return {config_file};
}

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
    constexpr const char* sign_of_tokenizer = "tokenizer_config.json";
    if (snapshot.has(sign_of_tokenizer))
      return {adapter_config_file, sign_of_tokenizer, adapter_weights_file};
    return {adapter_config_file, adapter_weights_file};
  }
  const FolderListing listing = listing_of(snapshot, name, needed);
  std::vector<std::string> files = needed == Needed::tokenizer ? text_files(listing) : files_needed(listing);
  const auto comes_early = [](const std::string& file) {
    return travels_with_model(file) && file != tokenizer_file && file != word_list_file;
  };
  std::ranges::stable_partition(files, comes_early);  // As `whole_copy` expects.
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

// The tokenizer is fetched after the other text files, and the weights last, so a folder that has one of
// these has all that comes before it.
std::optional<std::string> whole_copy(const HubName& name, const HubSettings& settings, Needed needed) {
  const HubCache cache(settings.cache, name.repository);
  const std::optional<std::string> commit = cache.commit_of(name.revision);
  if (!commit) return std::nullopt;
  const auto is_cached = [&](const std::string& file) { return cache.has(*commit, file); };
  if (std::ranges::none_of(first_files(needed), is_cached)) return std::nullopt;

  const std::string folder = cache.snapshot(*commit);
  std::vector<std::string> weights;
  if (needed == Needed::adapter) weights = {adapter_weights_file};
  if (needed == Needed::model && !is_cached(weights_file)) {
    if (!is_cached(shard_index_file)) return std::nullopt;
    weights = shards_in_index(list_folder(folder));
  }
  return std::ranges::all_of(weights, is_cached) ? std::optional(folder) : std::nullopt;
}

}  // namespace

std::string local_path(const std::string& path, const FetchOptions& options) {
  if (!is_hub_name(path)) return path;
  const HubName name = parse_hub_name(path);
  const HubSettings settings = hub_settings_from_environment();

  if (settings.is_offline || options.prefers_cache) {
    if (const std::optional<std::string> folder = whole_copy(name, settings, options.needed)) return *folder;
  }
  if (settings.is_offline) {
    throw file_error(path, "the cache in ", settings.cache.string(),
                     " has no whole copy, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids fetching it");
  }
  try {
    return fetch_from_hub(name, settings, options.needed);
  } catch (const HubUnavailable& fault) {
    const std::optional<std::string> folder = whole_copy(name, settings, options.needed);
    if (!folder) throw;
    say(text("note: ", fault.what(), ". Using the copy in the cache"));
    return *folder;
  }
}

}  // namespace graft::cli
