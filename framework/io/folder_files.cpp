#include "framework/io/folder_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <iterator>
#include <set>
#include <string_view>

#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "framework/io/word_list.h"

namespace graft {
namespace {

constexpr auto travelling_files = std::to_array<std::string_view>({
    config_file,
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    word_list_file,
    "preprocessor_config.json",
    modules_file,
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
});

// sentence-transformers saves a module in a sub-folder such as "1_Pooling".
bool is_module_folder(std::string_view name) {
  const size_t number_ends = name.find_first_not_of("0123456789");
  const bool is_numbered = number_ends != 0 && number_ends < name.size() && name[number_ends] == '_';
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return is_numbered && std::ranges::all_of(name, is_plain);
}

bool is_module_file(std::string_view name, std::string_view file) {
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return false;
  return is_module_folder(name.substr(0, slash)) && name.substr(slash + 1) == file;
}

[[noreturn]] void refuse_lack_of_weights(const FolderListing& folder) {
  const auto is_pickled = [](std::string_view name) {
    return name.starts_with("pytorch_model") && name.ends_with(".bin");
  };
  const auto pickled = std::ranges::find_if(folder.names, is_pickled);
  if (pickled == folder.names.end()) {
    throw file_error(folder.path, "has no weights: neither ", weights_file, " nor ", shard_index_file);
  }
  throw file_error(folder.path, "has its weights in ", in_quotes(*pickled),
                   ", a Python pickle, and Graft reads only safetensors; load the model in transformers, and "
                   "save it again with save_pretrained");
}

// As in transformers, the single file wins.
std::vector<std::string> main_weight_files(const FolderListing& folder) {
  if (folder.has(weights_file)) return {weights_file};
  if (!folder.has(shard_index_file)) refuse_lack_of_weights(folder);
  std::vector<std::string> shards = shards_in_index(folder);
  for (const std::string& shard : shards) {
    if (folder.has(shard)) continue;
    throw file_error(folder.path_of(shard_index_file), "names the shard ", in_quotes(shard),
                     ", which is missing");
  }
  return shards;
}

}  // namespace

bool FolderListing::has(const std::string& name) const { return std::ranges::count(names, name) > 0; }

std::string FolderListing::path_of(const std::string& name) const {
  return path.ends_with('/') ? path + name : text(path, '/', name);
}

bool is_model_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::string read_folder_text(const std::string& path) {
  // Above the largest published tokenizers, and below what a checkpoint can carry.
  constexpr int64_t most_bytes = int64_t{48} << 20;
  // A pipe or a device might never end. A link that leads nowhere gets the message of `map_file`.
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    throw file_error(path, "is not an ordinary file");
  }
  const Blob file = Blob::map_file(path);
  if (std::ssize(file.bytes()) > most_bytes) {
    throw file_error(path, "has ", bytes_text(std::ssize(file.bytes())), ", and the limit is ",
                     bytes_text(most_bytes));
  }
  return std::string(file.bytes());
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code fault;
  for (const auto& entry : std::filesystem::directory_iterator(folder, fault)) {
    names.push_back(entry.path().filename());
  }
  if (fault) throw file_error(folder, "cannot list: ", fault.message());
  return names;
}

FolderListing list_folder(const std::string& path) {
  FolderListing folder{.path = path};
  for (const std::string& name : names_in(path)) {
    folder.names.push_back(name);
    if (!is_module_folder(name) || !is_model_folder(folder.path_of(name))) continue;
    for (const std::string& file : names_in(folder.path_of(name)))
      folder.names.push_back(text(name, '/', file));
  }
  std::ranges::sort(folder.names);
  folder.read = [root = std::filesystem::path(path)](const std::string& name) {
    return read_folder_text(root / name);
  };
  return folder;
}

bool travels_with_model(std::string_view name) {
  return std::ranges::count(travelling_files, name) > 0 || is_module_file(name, config_file);
}

std::string sub_folder_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

std::span<const std::string_view> text_file_names() { return travelling_files; }

std::vector<std::string> text_files(const FolderListing& folder) {
  std::vector<std::string> present;
  std::ranges::copy_if(folder.names, std::back_inserter(present), travels_with_model);
  if (folder.has("tokenizer.json")) std::erase(present, word_list_file);
  return present;
}

FolderTexts read_folder_texts(const std::string& path) {
  const FolderListing folder = list_folder(path);
  FolderTexts texts;
  for (const std::string& name : text_files(folder)) texts[name] = folder.read(name);
  if (texts.contains(word_list_file)) {
    if (const auto tokenizer = tokenizer_from_word_list(texts, path)) texts["tokenizer.json"] = *tokenizer;
    texts.erase(word_list_file);
  }
  return texts;
}

std::vector<SentenceModule> sentence_modules(const FolderListing& folder) {
  if (!folder.has(modules_file)) return {};
  const std::string path = folder.path_of(modules_file);
  std::vector<SentenceModule> modules;
  for (const std::string& item : read_json_items(folder.read(modules_file), path)) {
    Settings keys = read_json_object(item, path);
    modules.push_back({.type = keys["type"], .path = keys["path"]});
  }
  return modules;
}

std::vector<std::string> shards_in_index(const FolderListing& folder) {
  const std::string path = folder.path_of(shard_index_file);
  JsonMembers index = read_json_members(folder.read(shard_index_file), path);
  const std::string& weight_map = index["weight_map"];
  if (!weight_map.starts_with('{') || weight_map == "{}") {
    throw file_error(path, "has no weight_map that gives each tensor's file");
  }
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : read_json_object(weight_map, path)) shards.insert(shard);
  for (const std::string& shard : shards) {
    const bool is_plain_name = shard.find_first_of("/\\") == std::string::npos;
    if (!is_plain_name || !shard.ends_with(".safetensors")) {
      throw file_error(path, "names ", in_quotes(shard),
                       ", and a shard must be a .safetensors file beside it");
    }
  }
  return {shards.begin(), shards.end()};
}

std::vector<std::string> weight_files(const FolderListing& folder) {
  std::vector<std::string> files;
  const auto holds_weights = [](const std::string& name) { return is_module_file(name, weights_file); };
  std::ranges::copy_if(folder.names, std::back_inserter(files), holds_weights);
  std::ranges::copy(main_weight_files(folder), std::back_inserter(files));
  return files;
}

}  // namespace graft
