#include "models/families/encoders/sentence_modules.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/families/encoders/bert_model.h"
#include "models/families/encoders/embedding_steps.h"
#include "models/families/encoders/pooling.h"
#include "models/families/folders/model_config.h"

namespace graft::families {
namespace {

constexpr const char* transformer_config_file = "sentence_bert_config.json";
constexpr const char* sentence_config_file = "config_sentence_transformers.json";

// The Transformer and the Pooling come first.
constexpr size_t first_dense_module = 2;

struct Spelling {
  std::string_view ours;
  std::string_view theirs;
};

// Older folders have a switch for each mode, and their results are joined in this order.
constexpr auto pooling_switches = std::to_array<Spelling>({
    {.ours = "cls", .theirs = "pooling_mode_cls_token"},
    {.ours = "max", .theirs = "pooling_mode_max_tokens"},
    {.ours = "mean", .theirs = "pooling_mode_mean_tokens"},
    {.ours = "mean_sqrt_len_tokens", .theirs = "pooling_mode_mean_sqrt_len_tokens"},
    {.ours = "weightedmean", .theirs = "pooling_mode_weightedmean_tokens"},
    {.ours = "lasttoken", .theirs = "pooling_mode_lasttoken"},
});

// The first is the usual one.
constexpr auto torch_activations = std::to_array<Spelling>({
    {.ours = "tanh", .theirs = "torch.nn.modules.activation.Tanh"},
    {.ours = "identity", .theirs = "torch.nn.modules.linear.Identity"},
    {.ours = "relu", .theirs = "torch.nn.modules.activation.ReLU"},
    {.ours = "gelu", .theirs = "torch.nn.modules.activation.GELU"},
    {.ours = "silu", .theirs = "torch.nn.modules.activation.SiLU"},
    {.ours = "sigmoid", .theirs = "torch.nn.modules.activation.Sigmoid"},
});

std::string module_path(size_t number, std::string_view kind) {
  return number == 0 ? "" : text(number, '_', kind);
}

// Reading

ModelConfig optional_config(const FolderListing& folder, const std::string& file) {
  return {folder.has(file) ? folder.read(file) : "{}", folder.path_of(file)};
}

void require_module_file(const FolderListing& folder, const std::string& file) {
  if (!folder.has(file)) throw file_error(folder.path, "has no ", file, ", which its modules.json calls for");
}

// Such a folder was copied in part, and would give other embeddings as a bare encoder.
void refuse_unlisted_pooling(const FolderListing& folder) {
  const std::string pooling = module_path(1, "Pooling");
  if (!folder.has(pooling)) return;
  throw file_error(folder.path, "has ", pooling, ", but not the ", modules_file,
                   " that lists an embedder's steps; ", "copy that file too, or remove ", pooling,
                   " to use the bare encoder");
}

bool may_follow(const std::string& kind, const std::string& before) {
  if (before.empty()) return kind == "Transformer";
  if (before == "Transformer") return kind == "Pooling";
  return before != "Normalize" && (kind == "Dense" || kind == "Normalize");
}

// Such as "Pooling". The package has moved its classes about, so only the ends of their names count.
std::vector<std::string> module_kinds(const FolderListing& folder) {
  const std::string path = folder.path_of(modules_file);
  std::vector<std::string> kinds;
  for (const SentenceModule& module : sentence_modules(folder)) {
    const std::string kind = module.type.substr(module.type.rfind('.') + 1);
    if (!module.type.starts_with("sentence_transformers.") ||
        !may_follow(kind, kinds.empty() ? "" : kinds.back())) {
      throw file_error(
          path, "module ", kinds.size(), " is ", in_quotes(module.type),
          ", and Graft runs only a Transformer, a Pooling, Dense layers and a Normalize, in that order");
    }
    const std::string usual_path = module_path(kinds.size(), kind);
    if (module.path != usual_path) {
      throw file_error(path, "the path of module ", kinds.size(), " is ", in_quotes(module.path),
                       ", and Graft needs '", usual_path,
                       "'; load the model in sentence-transformers, and save it again");
    }
    kinds.push_back(kind);
  }
  return kinds;
}

void check_transformer(ModelConfig config) {
  config.one_of("transformer_task", {"feature-extraction", "sequence-classification"});
  // The data honour the first two, and the others follow from the task or only save time.
  config.ignore({"max_seq_length", "do_lower_case", "modality_config", "module_output_name", "unpad_inputs"});
  for (const char* key : {"model_args", "tokenizer_args", "config_args", "processing_kwargs"})
    config.unfold(key);
  config.refuse_unknown();
}

void refuse_default_prompt(ModelConfig& config) {
  const std::string name = config.word("default_prompt_name", "");
  const JsonMembers prompts = config.object("prompts");
  if (!prompts.contains(name) || json_word(prompts.at(name)).value_or("").empty()) return;
  config.fail(text("default_prompt_name is ", in_quotes(name),
                   ", and Graft adds no prompts; remove that key, and ", "start each of your texts with ",
                   prompts.at(name)));
}

// A module could also be told to work on the tokens' states.
void require_sentence_embedding(ModelConfig& config) {
  for (const char* key : {"module_input_name", "module_output_name"})
    config.one_of(key, {"sentence_embedding"});
}

std::vector<std::string> read_pooling(ModelConfig config, int64_t width) {
  std::vector<std::string> modes;
  for (const Spelling& mode : pooling_switches) {
    if (config.is_on(std::string(mode.theirs), false)) modes.emplace_back(mode.ours);
  }
  const JsonMembers rest = config.unread();
  if (rest.contains("pooling_mode") && !config.is_null("pooling_mode")) {
    const bool is_list = rest.at("pooling_mode").starts_with('[');
    modes =
        is_list ? config.words("pooling_mode") : std::vector{config.one_of("pooling_mode", pooling_modes())};
  }
  config.require("word_embedding_dimension", width);
  config.require("embedding_dimension", width);
  config.ignore({"include_prompt"});  // There is no prompt.
  config.refuse_unknown();
  return modes.empty() ? EmbeddingSteps{}.pooling : modes;
}

DenseStep read_dense(ModelConfig config, int64_t inputs) {
  std::vector<std::string> classes;
  for (const Spelling& activation : torch_activations) classes.emplace_back(activation.theirs);
  const std::string its_class = config.one_of("activation_function", classes);
  const auto* const activation = std::ranges::find(torch_activations, its_class, &Spelling::theirs);
  const DenseStep step{.outputs = config.size("out_features", inputs),
                       .activation = std::string(activation->ours),
                       .bias = config.is_on("bias", true)};
  config.require("in_features", inputs);
  config.require("use_residual", false);
  require_sentence_embedding(config);
  config.refuse_unknown();
  return step;
}

EmbeddingSteps read_steps(const FolderListing& folder, const std::vector<std::string>& kinds, int64_t width) {
  EmbeddingSteps steps;
  for (size_t number = 1; number < kinds.size(); ++number) {
    const std::string path = module_path(number, kinds[number]) + '/';
    if (kinds[number] != "Normalize") require_module_file(folder, path + config_file);
    ModelConfig config = optional_config(folder, path + config_file);
    if (kinds[number] == "Pooling") {
      steps.pooling = read_pooling(config, width);
    } else if (kinds[number] == "Dense") {
      require_module_file(folder, path + weights_file);
      steps.dense.push_back(read_dense(config, steps.width_before(steps.dense.size(), width)));
    } else {
      require_sentence_embedding(config);
      config.refuse_unknown();
      steps.normalize = true;
    }
  }
  return steps;
}

// Writing. It is in the older layout wherever that will do, as all versions of the package read it.

std::string pooling_config_text(const std::vector<std::string>& modes, int64_t width) {
  JsonMembers switches;
  std::vector<std::string> in_their_order;
  for (const Spelling& mode : pooling_switches) {
    const bool is_used = std::ranges::count(modes, mode.ours) > 0;
    switches[std::string(mode.theirs)] = SettingValue(is_used).written();
    if (is_used) in_their_order.emplace_back(mode.ours);
  }
  JsonMembers config = modes == in_their_order ? switches : JsonMembers{{"pooling_mode", json_list(modes)}};
  config["word_embedding_dimension"] = text(width);
  return json_file_text(config);
}

std::string dense_config_text(const DenseStep& step, int64_t inputs) {
  const auto* const activation = std::ranges::find(torch_activations, step.activation, &Spelling::ours);
  if (activation == torch_activations.end()) {
    throw Error(text("a Dense module of sentence-transformers cannot have the activation ", step.activation));
  }
  return json_file_text(json_members({{"in_features", inputs},
                                      {"out_features", step.outputs},
                                      {"bias", step.bias},
                                      {"activation_function", std::string(activation->theirs)}}));
}

std::string modules_text(const std::vector<std::string>& kinds) {
  std::vector<std::string> lines;
  for (const std::string& kind : kinds) {
    lines.push_back(json_text({{"idx", std::ssize(lines)},
                               {"name", text(lines.size())},
                               {"path", module_path(lines.size(), kind)},
                               {"type", "sentence_transformers.models." + kind}}));
  }
  return text("[\n  ", join(lines, ",\n  "), "\n]\n");
}

JsonMembers members_of(const FolderTexts& files, const std::string& file) {
  return files.contains(file) ? read_json_members(files.at(file), file) : JsonMembers{};
}

// Of the Transformer's keys, only those of the text do not depend on the task.
void keep_only_text_keys(FolderTexts& files) {
  JsonMembers config = members_of(files, transformer_config_file);
  std::erase_if(
      config, [](const auto& key) { return key.first != "max_seq_length" && key.first != "do_lower_case"; });
  files.erase(transformer_config_file);
  if (!config.empty()) files[transformer_config_file] = json_file_text(config);
}

void write_sentence_config(const EmbeddingSteps& steps, FolderTexts& files) {
  JsonMembers config = members_of(files, sentence_config_file);
  for (const char* key : {"activation_fn", "truncate_dim"}) config.erase(key);
  config["model_type"] = R"("SentenceTransformer")";
  if (steps.truncate_to > 0) config["truncate_dim"] = text(steps.truncate_to);
  files[sentence_config_file] = json_file_text(config);
}

}  // namespace

void read_sentence_modules(const FolderListing& folder, ModelSettings& settings) {
  if (!folder.has(modules_file)) return refuse_unlisted_pooling(folder);
  const std::vector<std::string> kinds = module_kinds(folder);
  check_transformer(optional_config(folder, transformer_config_file));
  ModelConfig whole = optional_config(folder, sentence_config_file);
  refuse_default_prompt(whole);
  // A cross-encoder is just its Transformer.
  if (kinds.size() < first_dense_module) return;

  EmbeddingSteps steps = read_steps(folder, kinds, settings.width);
  steps.truncate_to = whole.size("truncate_dim", 0, /*least=*/0);
  settings.outputs = 0;
  for (const auto& [name, value] : steps.as_settings()) settings.own[name] = value;
}

void write_sentence_modules(const ModelSettings& settings, FolderTexts& files) {
  std::erase_if(files, [](const auto& file) {
    return file.first == modules_file || !sub_folder_of(file.first).empty();
  });
  keep_only_text_keys(files);
  if (settings.outputs > 0) {
    files.erase(sentence_config_file);
    return;
  }

  const EmbeddingSteps steps = EmbeddingSteps::of(settings);
  std::vector<std::string> kinds{"Transformer"};
  const auto add = [&](const std::string& kind, const std::string& config) {
    files[text(module_path(kinds.size(), kind), '/', config_file)] = config;
    kinds.push_back(kind);
  };
  add("Pooling", pooling_config_text(steps.pooling, settings.width));
  for (size_t step = 0; step < steps.dense.size(); ++step) {
    add("Dense", dense_config_text(steps.dense[step], steps.width_before(step, settings.width)));
  }
  if (steps.normalize) add("Normalize", "{}\n");
  files[modules_file] = modules_text(kinds);
  write_sentence_config(steps, files);
}

std::optional<std::string> name_of_dense_tensor(const std::string& stored) {
  constexpr std::string_view middle = "_Dense/linear.";
  const size_t place = stored.find(middle);
  if (place == std::string::npos) return std::nullopt;
  const size_t module = parse_number<size_t>(stored.substr(0, place)).value_or(0);
  if (module < first_dense_module) return std::nullopt;
  return text(dense_steps_scope, '.', module - first_dense_module, '.', stored.substr(place + middle.size()));
}

std::string stored_name_of_dense_tensor(const std::string& name) {
  const std::string prefix = text(dense_steps_scope, '.');
  if (!name.starts_with(prefix)) return name;
  const size_t step = std::stoul(name.substr(prefix.size()));
  return text(module_path(first_dense_module + step, "Dense"), "/linear", name.substr(name.rfind('.')));
}

}  // namespace graft::families
