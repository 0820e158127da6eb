#include "models/families/encoders/bert_family.h"

#include <vector>

#include "models/families/encoders/bert_config.h"
#include "models/families/encoders/bert_model.h"
#include "models/families/encoders/embedding_steps.h"
#include "models/families/encoders/sentence_modules.h"
#include "models/layers/named_activation.h"

namespace graft::families {
namespace {

// A classifier has no dense steps, so one that becomes an embedder again must not look for their weights.
void derive_bert(const ModelSettings& /*asked*/, ModelSettings& all) {
  if (all.outputs > 0) all.own["dense"] = EmbeddingSteps{}.as_settings().at("dense");
}

void check_bert(const ModelSettings& s, const OptionChecks& checks) {
  for (const char* name : {"vocabulary", "mlp_width", "token_types", "first_position"}) {
    if (!s.own.contains(name)) continue;
    const int64_t size = s.own.at(name).integer();
    if (size >= 1 && size <= ModelSettings::max_size) continue;
    checks.fail(text(name, " must be from 1 to ", ModelSettings::max_size, ", not ", size));
  }
  if (s.width % s.heads != 0)
    checks.fail(text("a width of ", s.width, " cannot be split into ", s.heads, " heads"));
  if (s.own.contains("norm_epsilon")) checks.at_least("norm_epsilon", s.own.at("norm_epsilon").number(), 0);
  s.require_one_of("activation", activation_names());
  EmbeddingSteps::of(s);
}

// "classifier" also covers the heads of other tasks, such as one for each token.
std::vector<std::string> head_layers_of(const BertLayout& layout) {
  std::vector<std::string> layers{"classifier", dense_steps_scope};
  if (!layout.head_hidden.starts_with("classifier.")) layers.push_back(layout.head_hidden);
  if (!layout.pooler.empty() && layout.pooler != layout.head_hidden) layers.push_back(layout.pooler);
  return layers;
}

FolderFormat bert_folders(const BertRelative& relative) {
  const BertLayout layout = relative.layout;
  return {
      .model_types = {{.name = relative.name}},
      .from_config = [=](ModelConfig& config) { return bert_from_config(config, relative); },
      .to_config = [=](const ModelSettings& s) { return bert_to_config(s, relative); },
      .from_files = read_sentence_modules,
      .to_files = write_sentence_modules,
      .tensor_name = [=](const std::string& stored,
                         const ModelSettings& /*s*/) { return bert_tensor_name(stored, layout); },
      .stored_name = [=](const std::string& name,
                         const ModelSettings& s) { return bert_stored_name(name, s, layout); },
  };
}

}  // namespace

Family bert_family(const BertRelative& relative) {
  const BertLayout layout = relative.layout;
  return {
      .name = relative.name,
      .takes = SampleKind::texts,
      .defaults = bert_defaults(relative),
      .context_is_limit = true,
      .decays_only_matrices = true,
      .packs_tokens = true,
      .head_layers = head_layers_of(layout),
      .derive = derive_bert,
      .check = check_bert,
      .build = [=](const Scope& scope, const ModelSettings& s) { return make_bert(scope, s, layout); },
      .training = encoder_tuning,
      .folder = bert_folders(relative),
  };
}

}  // namespace graft::families
