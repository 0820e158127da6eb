#include "models/export/export_folder.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/io/atomic_file.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/json.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "framework/io/staged_files.h"
#include "framework/io/torch_names.h"
#include "framework/tensor/routine.h"
#include "models/data/images/image_config.h"
#include "models/export/fold_scalings.h"
#include "models/export/head_labels.h"
#include "models/export/image_settings.h"
#include "models/export/model_copy.h"
#include "models/families/family.h"
#include "models/families/folders/model_folder.h"

namespace graft {
namespace {

// A model that was trained on characters gets a tokenizer that makes a token of each: BPE without merges.
FolderTexts character_tokenizer(const std::vector<std::string>& characters) {
  JsonObject ids;
  for (const std::string& character : characters) ids.emplace_back(character, std::ssize(ids));
  const JsonMembers model{{"type", R"("BPE")"}, {"vocab", json_text(ids)}, {"merges", "[]"}};
  const JsonMembers tokenizer{{"version", R"("1.0")"},
                              {"added_tokens", "[]"},
                              {"model", json_file_text(model)},
                              {"decoder", json_text({{"type", "Fuse"}})}};
  const JsonObject config{{"tokenizer_class", "PreTrainedTokenizerFast"},
                          {"clean_up_tokenization_spaces", false}};
  return {{"tokenizer.json", json_file_text(tokenizer)},
          {"tokenizer_config.json", json_file_text(json_members(config))}};
}

// All text files but config.json.
FolderTexts tokenizer_files(const Preprocessing& data) {
  if (!data.vocabulary.empty()) return character_tokenizer(data.vocabulary);
  FolderTexts files = data.files;
  std::erase_if(
      files, [](const auto& file) { return file.first == config_file || !travels_with_model(file.first); });
  return files;
}

// So that other programs cut a long text where Graft does.
void state_length_of_texts(int64_t length, FolderTexts& files) {
  for (const auto& [file, key] : {std::pair{"sentence_bert_config.json", "max_seq_length"},
                                  std::pair{"tokenizer_config.json", "model_max_length"}}) {
    JsonMembers keys = files.contains(file) ? read_json_members(files.at(file), file) : JsonMembers{};
    keys[key] = text(length);
    files[file] = json_file_text(keys);
  }
}

FolderTexts texts_to_export(const ModelSettings& settings, const Preprocessing& data) {
  const Family& family = settings.family();
  FolderTexts texts = tokenizer_files(data);
  texts[config_file] = config_text(settings, data.files, head_labels_of(data));
  if (family.takes == SampleKind::texts) state_length_of_texts(data.input_dims.at(0), texts);
  // A folder's own steps travel in its files.
  if (data.images && !image_steps_of(data.files, "")) state_image_steps(*data.images, texts);
  if (family.folder.to_files) family.folder.to_files(settings, texts);
  return texts;
}

std::filesystem::path with_its_folder_made(const std::filesystem::path& file) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(file.parent_path(), reported_by_the_write);
  return file;
}

// The tensor itself, unless the family's folders hold something else for it. That is kept in `keeper`.
Tensor stored_value(const Tensor& tensor, const ModelSettings& settings, const Graph& keeper) {
  const FolderFormat& format = settings.family().folder;
  const Tensor value = format.stored_value ? format.stored_value(tensor, settings) : tensor;
  if (value.is(tensor)) return tensor;
  Routine compute = tensor.graph().compile({.precision = Precision::f32}, value);
  compute.run();
  Tensor computed = keeper.state(tensor.name(), {.output = value.shape().axes()});
  computed.write(compute.read(value));
  return computed;
}

void write_merged_weights(const Model& model, const std::filesystem::path& folder) {
  model.merge_adapters();
  std::map<std::string, std::vector<TensorToSave>> by_sub_folder;
  const Graph keeper;
  std::vector<Tensor> values;
  for (const Tensor& tensor : model_tensors(model.graph())) {
    if (!is_adapter(tensor)) values.push_back(stored_value(tensor, model.settings(), keeper));
  }
  for (const Tensor& tensor : values) {
    const std::string stored = stored_name(tensor.name(), model.settings());
    const std::string sub_folder = sub_folder_of(stored);
    by_sub_folder[sub_folder].push_back(to_save(tensor, stored.substr(sub_folder.size())));
  }
  Settings metadata = model.settings().without_adapters().to_map();
  metadata["format"] = "pt";
  for (const auto& [sub_folder, tensors] : by_sub_folder) {
    write_safetensors(with_its_folder_made(folder / sub_folder / weights_file), as_state_dict(tensors, {}),
                      metadata);
  }
}

// Even a file that the export would not replace might be taken for a part of the new model.
void require_no_model_in(const std::string& folder) {
  for (const std::string& name : list_folder(folder).names) {
    const bool holds_weights = name.ends_with(".safetensors") || name == shard_index_file;
    if (!holds_weights && !travels_with_model(name) && name != "adapter_config.json") continue;
    throw file_error(folder, "already holds ", in_quotes(name),
                     "; name another folder, or remove that model first");
  }
}

}  // namespace

void export_folder(const TrainedModel& trained, const std::string& folder) {
  const Model& model = trained.model();
  const Preprocessing& data = trained.preprocessing();
  const FolderTexts texts = texts_to_export(model.settings(), data);
  const std::unique_ptr<Model> unscaled = has_scalings_to_fold(data) ? plain_copy(model) : nullptr;
  if (unscaled) fold_scalings(*unscaled, data);

  write_staged(folder, config_file, [&](const std::filesystem::path& stage) {
    require_no_model_in(folder);
    write_merged_weights(unscaled ? *unscaled : model, stage);
    for (const auto& file : texts) {
      write_atomically(with_its_folder_made(stage / file.first),
                       [&](std::ostream& out) { out << file.second; });
    }
  });
}

}  // namespace graft
