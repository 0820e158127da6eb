#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which files of a Hugging Face model folder hold what.

namespace graft {

constexpr const char* config_file = "config.json";
constexpr const char* weights_file = "model.safetensors";
/// In place of `weights_file`: says which of several safetensors files, the shards, holds each tensor.
constexpr const char* shard_index_file = "model.safetensors.index.json";
/// Lists the steps of a sentence-transformers model. Most have a sub-folder, such as "1_Pooling".
constexpr const char* modules_file = "modules.json";
/// Older folders of BERT and its kin have this in place of tokenizer.json.
constexpr const char* word_list_file = "vocab.txt";

/// The small text files of a model folder, such as config.json and tokenizer.json: each one's text by its
/// name.
using FolderTexts = std::map<std::string, std::string>;

/// A model folder on a disk, or one whose files are yet to be fetched.
struct FolderListing {
  /// What messages call the folder.
  std::string path;
  /// With those in the sub-folders of modules, such as "1_Pooling/config.json".
  std::vector<std::string> names;
  /// The text of one of those files.
  std::function<std::string(const std::string& name)> read;

  bool has(const std::string& name) const;
  std::string path_of(const std::string& name) const;
};

bool is_model_folder(const std::string& path);
/// Of what is directly in the folder, in no order.
std::vector<std::string> names_in(const std::string& folder);
FolderListing list_folder(const std::string& path);

/// Throws if the file is far too large for one of the `FolderTexts`.
std::string read_folder_text(const std::string& path);

/// The names that `FolderTexts` may have, beside the config.json of a module.
std::span<const std::string_view> text_file_names();
/// Whether it names one of the `FolderTexts`.
bool travels_with_model(std::string_view name);
/// Those of the folder's files that do.
std::vector<std::string> text_files(const FolderListing& folder);
/// Those of the folder at this path, whatever its model is. A `word_list_file` comes as a tokenizer.json.
FolderTexts read_folder_texts(const std::string& path);

/// "2_Dense/" for "2_Dense/config.json", and "" for "config.json".
std::string sub_folder_of(const std::string& name);

struct SentenceModule {
  /// Its class, such as "sentence_transformers.models.Pooling".
  std::string type;
  /// Its sub-folder, if it has one.
  std::string path;
};
/// Those that the folder's `modules_file` lists, if it has one.
std::vector<SentenceModule> sentence_modules(const FolderListing& folder);

/// The shards that the index names, whether or not the folder has them.
std::vector<std::string> shards_in_index(const FolderListing& folder);

/// The safetensors files with the weights: those of modules, and then `weights_file` or the shards. Throws
/// if there are none, or if the index names a file that is not in the folder.
std::vector<std::string> weight_files(const FolderListing& folder);

}  // namespace graft
