#include "models/families/encoders/bert_config.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "models/families/encoders/bert_model.h"
#include "models/families/encoders/embedding_steps.h"
#include "models/families/encoders/sentence_modules.h"
#include "models/families/folders/activation_key.h"
#include "models/families/folders/labels.h"

namespace graft::families {
namespace {

constexpr const char* classifier_class = "ForSequenceClassification";

void ignore_keys_without_effect(ModelConfig& config) {
  // Graft has one rate of dropout, and other heads than the classifier are passed over.
  config.ignore({"seq_classif_dropout", "qa_dropout", "tie_word_embeddings", "tie_weights_"});
  // How the positions were started. The file has their values.
  config.ignore({"sinusoidal_pos_embds"});
  // Keys of Google's first files, which transformers does not read.
  config.ignore({"directionality", "pooler_fc_size", "pooler_num_attention_heads", "pooler_num_fc_layers",
                 "pooler_size_per_head", "pooler_type"});
  // What sentence-transformers applies to a cross-encoder's logits. Graft gives the logits.
  config.drop("sbert_ce_default_activation_function");
  config.drop("sentence_transformers");
}

bool is_of_other_task(std::string_view stored) {
  constexpr auto heads = std::to_array<std::string_view>(
      {"cls.", "lm_head.", "vocab_transform.", "vocab_layer_norm.", "vocab_projector.", "qa_outputs."});
  return std::ranges::any_of(heads, [&](std::string_view head) { return stored.starts_with(head); });
}

// Files that came from TensorFlow call a norm's tensors so.
std::string with_new_norm_names(const std::string& stored) {
  const std::string layer = stored.substr(0, stored.rfind('.') + 1);
  if (stored.ends_with("LayerNorm.gamma")) return layer + "weight";
  return stored.ends_with("LayerNorm.beta") ? layer + "bias" : stored;
}

}  // namespace

SettingDefaults bert_defaults(const BertRelative& relative) {
  OwnSettings own{{"vocabulary", relative.vocabulary}, {"mlp_width", 3072}, {"activation", "gelu"}};
  if (relative.has_token_types) {
    own["token_types"] = 2;
    own["norm_epsilon"] = bert_norm_epsilon;
  }
  if (relative.skips_positions) own["first_position"] = 2;
  own.merge(EmbeddingSteps{}.as_settings());
  return {.layers = relative.layers, .heads = 12, .width = 768, .context = 512, .own = own};
}

ModelSettings bert_from_config(ModelConfig& config, const BertRelative& relative) {
  const SettingDefaults usual = bert_defaults(relative);
  const BertKeys& keys = relative.keys;
  const auto read_size = [&](const std::string& key, const std::string& setting) {
    return config.size(key, usual.own.at(setting).integer());
  };

  ModelSettings s;
  s.outputs = head_size(config, classifier_class);
  s.width = config.size(keys.width, usual.width);
  s.layers = config.size(keys.layers, usual.layers);
  s.heads = config.size(keys.heads, usual.heads);
  s.context = config.size("max_position_embeddings", usual.context);
  constexpr double usual_dropout = 0.1;
  s.dropout = config.number(keys.dropout, usual_dropout);
  s.own["vocabulary"] = read_size("vocab_size", "vocabulary");
  s.own["mlp_width"] = read_size(keys.mlp_width, "mlp_width");
  s.own["activation"] = activation_in(config, keys.activation);
  if (relative.has_token_types) {
    s.own["token_types"] = read_size("type_vocab_size", "token_types");
    s.own["norm_epsilon"] = config.number("layer_norm_eps", bert_norm_epsilon);
  }
  if (relative.skips_positions) {
    const int64_t first_position = config.size("pad_token_id", 1, /*least=*/0) + 1;
    if (first_position >= s.context)
      config.fail("max_position_embeddings leaves no position after pad_token_id");
    s.own["first_position"] = first_position;
    s.context -= first_position;
  }

  config.one_of("position_embedding_type", {"absolute"});
  config.require("is_decoder", false);
  config.require("embedding_size", s.width);
  config.ignore({keys.attention_dropout});
  // DistilBERT's files sometimes have BERT's keys too, which transformers then does not read.
  const BertKeys of_bert;
  config.ignore({of_bert.activation, of_bert.dropout, of_bert.attention_dropout, "layer_norm_eps"});
  ignore_keys_without_effect(config);
  return s;
}

JsonMembers bert_to_config(const ModelSettings& s, const BertRelative& relative) {
  const BertKeys& keys = relative.keys;
  const int64_t first_position = relative.skips_positions ? s.own.at("first_position").integer() : 0;
  JsonObject written{{"model_type", relative.name},
                     {"vocab_size", s.own.at("vocabulary").integer()},
                     {"max_position_embeddings", first_position + s.context},
                     {keys.width, s.width},
                     {keys.layers, s.layers},
                     {keys.heads, s.heads},
                     {keys.mlp_width, s.own.at("mlp_width").integer()},
                     {keys.activation, hidden_act_for(s.own.at("activation").written())},
                     {keys.dropout, s.dropout}};
  if (relative.has_token_types) {
    written.emplace_back("type_vocab_size", s.own.at("token_types").integer());
    written.emplace_back("layer_norm_eps", s.own.at("norm_epsilon").number());
  }
  if (relative.skips_positions) written.emplace_back("pad_token_id", first_position - 1);

  JsonMembers config = json_members(written);
  config["architectures"] =
      json_list({relative.layout.class_prefix + (s.outputs > 0 ? classifier_class : "Model")});
  // Else CrossEncoder would give the sigmoid of what Graft gives.
  if (s.outputs == 1)
    config["sentence_transformers"] = json_text({{"activation_fn", "torch.nn.modules.linear.Identity"}});
  return config;
}

std::optional<std::string> bert_tensor_name(const std::string& stored, const BertLayout& layout) {
  // Old files hold these counters, and transformers makes them anew too.
  const bool is_counter =
      stored.ends_with("embeddings.position_ids") || stored.ends_with("embeddings.token_type_ids");
  if (is_counter || is_of_other_task(stored)) return std::nullopt;
  if (const std::optional<std::string> name = name_of_dense_tensor(stored)) return name;
  const bool is_of_bare_encoder =
      stored.starts_with("embeddings.") || stored.starts_with(layout.blocks) || stored.starts_with("pooler.");
  return with_new_norm_names(is_of_bare_encoder ? text(layout.trunk, '.', stored) : stored);
}

std::string bert_stored_name(const std::string& name, const ModelSettings& settings,
                             const BertLayout& layout) {
  if (settings.outputs > 0) return name;
  const std::string prefix = layout.trunk + '.';
  return name.starts_with(prefix) ? name.substr(prefix.size()) : stored_name_of_dense_tensor(name);
}

}  // namespace graft::families
