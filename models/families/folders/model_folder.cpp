#include "models/families/folders/model_folder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/families/family.h"
#include "models/families/folders/common_keys.h"
#include "models/families/folders/folder_tensors.h"
#include "models/families/folders/timm_config.h"
#include "models/families/listing.h"
#include "models/families/model_file.h"

namespace graft {
namespace {

const Family& family_reading_timm(ModelConfig& config) {
  const std::string wanted = config.word("architecture", "");
  std::vector<std::string> known;
  for (const Family* family : all_families()) {
    const std::vector<std::string>& its = family->folder.timm_architectures;
    if (std::ranges::count(its, wanted) > 0) return *family;
    known.insert(known.end(), its.begin(), its.end());
  }
  config.fail(text("architecture is ", in_quotes(wanted), ", and of timm's models Graft reads only ",
                   in_words(known)));
}

const Family& family_reading(ModelConfig& config) {
  if (is_timm_config(config)) return family_reading_timm(config);
  // GPT-2's first files were written before there was such a key. So were BERT's, which have a hidden_act.
  if (config.word("model_type", "").empty() && config.unread().contains("hidden_act"))
    config.fail("has no model_type; add that key, with the name of the model's architecture in transformers");
  const std::string wanted = config.word("model_type", "gpt2");
  std::vector<std::string> known;
  for (const Family* family : all_families()) {
    for (const ModelType& type : family->folder.model_types) {
      if (type.name == wanted) return *family;
      known.push_back(type.name);
    }
  }
  config.fail(text("model_type is ", in_quotes(wanted), ", and Graft reads only ", in_words(known)));
}

ModelSettings checked_settings(const ModelSettings& settings, const std::string& file) {
  try {
    return settings.completed();
  } catch (const Error& fault) {
    throw file_error(file, fault.what());
  }
}

ModelSettings settings_from(ModelConfig& config) {
  const Family& family = family_reading(config);
  read_common_keys(config);
  config.require("is_causal", family.takes == SampleKind::tokens);
  ModelSettings settings = family.folder.from_config(config);
  config.refuse_unknown();
  settings.kind = family.name;
  return settings;
}

ModelSettings settings_of(const FolderListing& folder) {
  if (!folder.has(config_file) && folder.has("adapter_config.json")) {
    throw file_error(folder.path, "holds only adapters; name the model that they were trained on, ",
                     "and give this folder as ", option_text("adapter"));
  }
  if (!folder.has(config_file)) {
    throw file_error(folder.path, "is a folder without the config.json of a Hugging Face model; ",
                     "for a training run, name its best.ckpt or last.ckpt");
  }
  ModelConfig config(folder.read(config_file), folder.path_of(config_file));
  ModelSettings settings = checked_settings(settings_from(config), folder.path_of(config_file));
  const FolderFormat& format = settings.family().folder;
  if (format.from_files) format.from_files(folder, settings);
  return checked_settings(settings, folder.path);
}

// What the original config.json says beside the architecture, and is still true of the model.
JsonMembers keys_to_keep(const std::string& family, const FolderTexts& original) {
  // Left out, these would be the ids of the architecture's first published tokenizer.
  JsonMembers no_special_tokens{{"bos_token_id", "null"}, {"eos_token_id", "null"}};
  if (!original.contains(config_file)) return no_special_tokens;
  ModelConfig config(original.at(config_file), config_file);
  if (settings_from(config).kind != family) return no_special_tokens;
  JsonMembers kept = config.unread();
  std::erase_if(kept, [](const auto& member) { return member.first.starts_with('_'); });
  for (const char* key : {"name_or_path", "transformers_version"}) kept.erase(key);
  return kept;
}

}  // namespace

ModelFile open_model_folder(const std::string& folder) {
  const FolderListing listing = list_folder(folder);
  ModelSettings settings = settings_of(listing);
  const FolderFormat& format = settings.family().folder;
  auto tensors = std::make_unique<FolderTensors>(listing, settings);
  if (!format.tied_embedding.empty()) settings.untied_head = tensors->has_own_head();

  return {.tensors = std::move(tensors), .metadata = {.model = settings.to_map()}};
}

std::vector<std::string> files_needed(const FolderListing& folder) {
  settings_of(folder);
  const std::vector<std::string> weights = weight_files(folder);
  std::vector<std::string> needed = text_files(folder);
  if (!folder.has(weights_file)) needed.emplace_back(shard_index_file);
  needed.insert(needed.end(), weights.begin(), weights.end());
  return needed;
}

std::vector<std::string> decisive_files(const FolderListing& folder) {
  ModelConfig config(folder.read(config_file), folder.path_of(config_file));
  const ModelSettings settings = settings_from(config);
  const SampleKind samples = settings.family().takes;
  if (!holds_ids(samples)) {
    if (is_timm_config(config)) return {};
    return {"preprocessor_config.json"};
  }

  std::vector<std::string> files{"tokenizer.json", "tokenizer_config.json"};
  if (samples == SampleKind::tokens) files.emplace_back("generation_config.json");
  // A classifier gives what it gives in transformers, which knows no modules.
  if (samples == SampleKind::texts && settings.outputs == 0) files.emplace_back(modules_file);
  if (folder.has(modules_file))
    files.insert(files.end(), {"sentence_bert_config.json", "config_sentence_transformers.json"});
  return files;
}

std::string stored_name(const std::string& tensor, const ModelSettings& settings) {
  const FolderFormat& format = settings.family().folder;
  return format.stored_name ? format.stored_name(tensor, settings) : tensor;
}

std::string config_text(const ModelSettings& settings, const FolderTexts& original,
                        const HeadLabels& labels) {
  const FolderFormat& format = settings.family().folder;
  if (!format.to_config) {
    const auto is_held = [](const Family& family) { return family.folder.to_config != nullptr; };
    throw Error(text("a model folder can hold only ", in_words(families_where(is_held)),
                     ", and this model is ", settings.kind));
  }
  JsonMembers config = format.to_config(settings);
  if (config.contains("architecture")) return timm_config_text(config, original, labels.names);
  if (!config.contains("model_type")) throw Error(settings.kind + ": its `to_config` gives no model_type");
  for (const ModelType& model_type : format.model_types) {
    if (json_word(config.at("model_type")) == model_type.name)
      config.emplace("architectures", json_list({model_type.architecture}));
  }
  // Older versions of transformers read the second.
  config.merge(json_members({{"dtype", "float32"}, {"torch_dtype", "float32"}}));
  JsonMembers kept = keys_to_keep(settings.kind, original);
  if (settings.family().has_trunk()) {
    if (settings.outputs > 0) config.merge(label_keys(labels, settings.outputs));
    // These may be of another head.
    for (const char* key : {"id2label", "label2id", "num_labels", "finetuning_task"}) kept.erase(key);
  }
  config.merge(kept);  // This adds only the keys that are not there yet.
  return json_file_text(config);
}

}  // namespace graft
