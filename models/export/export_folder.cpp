#include "models/export/export_folder.h"

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <string_view>
#include <vector>

#include "framework/io/atomic_file.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/json.h"
#include "framework/io/staged_files.h"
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
  FolderTexts texts = tokenizer_files(trained.preprocessing());
  texts[config_file] = config_text(model.settings(), trained.preprocessing().files);

  write_staged(folder, config_file, [&](const std::filesystem::path& stage) {
    require_no_model_in(folder);
    save_merged(model, stage / weights_file);
    for (const auto& file : texts) {
      write_atomically(stage / file.first, [&](std::ostream& out) { out << file.second; });
    }
  });
}

}  // namespace graft
