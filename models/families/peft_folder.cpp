#include "models/families/peft_folder.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <set>
#include <utility>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/io/atomic_file.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "framework/io/staged_files.h"
#include "framework/io/tensor_selection.h"
#include "models/families/adapters.h"
#include "models/families/family.h"
#include "models/families/folders/model_folder.h"
#include "models/families/model_file.h"
#include "models/families/peft_config.h"

namespace graft {
namespace {

// PEFT calls the tensor "LAYER.lora_a" of a model "base_model.model.LAYER.lora_A.weight".
constexpr std::string_view peft_prefix = "base_model.model.";
constexpr std::string_view peft_a_suffix = ".lora_A.weight";
constexpr std::string_view peft_b_suffix = ".lora_B.weight";

constexpr const char* peft_config_file = "adapter_config.json";
constexpr const char* embedding_task = "FEATURE_EXTRACTION";

std::string peft_config_in(const std::string& folder) {
  return std::filesystem::path(folder) / peft_config_file;
}
std::string peft_tensors_in(const std::string& folder) {
  return std::filesystem::path(folder) / "adapter_model.safetensors";
}

/// What transformers calls a layer in memory. Empty if it has no such layer.
std::string module_name(const std::string& layer, const ModelSettings& settings) {
  const Family* const family = find_family(settings.kind);
  if (family == nullptr || !family->folder.module_name) return layer;
  return family->folder.module_name(layer, settings).value_or("");
}

// Reading

/// The layer of which this is the tensor with that suffix, if it is one.
std::optional<std::string> layer_in(std::string_view tensor, std::string_view suffix) {
  if (tensor.starts_with(peft_prefix)) tensor.remove_prefix(peft_prefix.size());
  if (!tensor.ends_with(suffix)) return std::nullopt;
  tensor.remove_suffix(suffix.size());
  return std::string(tensor);
}

/// A base model's tensors, and a folder's under the model's names for them. `classifier` tells which of
/// those are a head's, and is null if the family has no trunk.
class AdaptedTensors final : public TensorSelection {
 public:
  AdaptedTensors(std::unique_ptr<TensorFile> base, const ModelSettings& settings, const std::string& folder,
                 int64_t rank, const Model* classifier)
      : TensorSelection(text(base->name(), " with ", folder)),
        base_(std::move(base)),
        settings_(settings),
        adapter_(peft_tensors_in(folder)) {
    if (classifier != nullptr) add_head(*classifier);
    for (const TensorInfo& stored : base_->tensors()) {
      if (!peft_names_.contains(stored.name)) add_as(stored.name, *base_, stored);
    }
    for (const TensorInfo& stored : adapter_.tensors()) {
      if (const auto layer = layer_in(stored.name, peft_a_suffix)) add_layer(*layer, stored, rank);
    }
    for (const TensorInfo& stored : adapter_.tensors()) {
      const auto is_it = [&](const auto& names) { return names.second == stored.name; };
      if (std::ranges::none_of(peft_names_, is_it)) require_copy_of_base(stored);
    }
    if (layers_.empty()) throw file_error(adapter_.name(), "holds no adapters");
  }

  /// For `lora_on`. A layer that has an adapter in every block takes one glob for them all.
  std::vector<std::string> globs() const {
    std::set<std::string> candidates;
    for (const std::string& layer : layers_) candidates.insert(in_any_block(layer));
    std::erase_if(candidates, [&](const std::string& glob) { return matches_other_layer(glob); });
    std::set<std::string> globs = candidates;
    for (const std::string& layer : layers_) {
      if (!candidates.contains(in_any_block(layer))) globs.insert(layer);
    }
    return {globs.begin(), globs.end()};
  }

  /// Null unless the folder itself has this tensor.
  const TensorInfo* find_in_folder(const std::string& name) const {
    return peft_names_.contains(name) ? find(name) : nullptr;
  }
  const Settings& folder_metadata() const { return adapter_.metadata(); }

 private:
  void add_from_folder(const std::string& name, const TensorInfo& stored) {
    add_as(name, adapter_, stored);
    peft_names_[name] = stored.name;
  }

  void add_head(const Model& classifier) {
    for (const Tensor& parameter : classifier.graph().parameters()) {
      if (!classifier.is_in_head(parameter.name())) continue;
      if (const TensorInfo* stored = adapter_.find(text(peft_prefix, parameter.name())))
        add_from_folder(parameter.name(), *stored);
    }
  }

  bool matches_other_layer(const std::string& glob) const {
    return std::ranges::any_of(base_->tensors(), [&](const TensorInfo& stored) {
      const std::optional<std::string> layer = layer_in(stored.name, ".weight");
      return layer && !layers_.contains(*layer) && matches_layer(glob, *layer);
    });
  }

  // An adapter that was trained on the model without its head calls "transformer.h.0" just "h.0".
  const TensorInfo& weight_of(const std::string& layer) const {
    if (const TensorInfo* weight = base_->find(layer + ".weight")) return *weight;
    for (const TensorInfo& stored : base_->tensors()) {
      const std::optional<std::string> in_files = layer_in(stored.name, ".weight");
      if (!in_files) continue;
      for (const std::string& name : {*in_files, module_name(*in_files, settings_)}) {
        if (name == layer || name.substr(name.find('.') + 1) == layer) return stored;
      }
    }
    throw file_error(adapter_.name(), "is for the layer ", in_quotes(layer), ", and ", base_->name(),
                     " has no weight of that name; was it trained on this model?");
  }

  void add_layer(const std::string& peft_layer, const TensorInfo& a, int64_t rank) {
    const std::string b_name = text(a.name.substr(0, a.name.size() - peft_a_suffix.size()), peft_b_suffix);
    const TensorInfo* const b = adapter_.find(b_name);
    if (b == nullptr) throw file_error(adapter_.name(), "has no tensor ", in_quotes(b_name));
    if (a.dims.size() != 2 || b->dims.size() != 2 || a.dims[0] != rank || b->dims[1] != rank) {
      throw file_error(adapter_.name(), "the adapter of ", in_quotes(peft_layer), " is ", shape_text(a),
                       " and ", shape_text(*b), ", which does not fit the rank ", rank,
                       " of adapter_config.json");
    }
    const TensorInfo& weight = weight_of(peft_layer);
    const std::vector<int64_t> changed{b->dims[0], a.dims[1]};
    if (!std::ranges::is_permutation(weight.dims, changed)) {
      throw file_error(adapter_.name(), "the adapter of ", in_quotes(peft_layer), " has ", a.dims[1],
                       " inputs and ", b->dims[0], " outputs, and that weight of ", base_->name(), " is ",
                       shape_text(weight), "; was it trained on this model?");
    }

    const std::string layer = layer_in(weight.name, ".weight").value();
    layers_.insert(layer);
    add_from_folder(layer + ".lora_a", a);
    add_from_folder(layer + ".lora_b", *b);
  }

  // With an adapter on the head, PEFT also saves the head's weight, in case the vocabulary has grown.
  void require_copy_of_base(const TensorInfo& stored) {
    std::optional<std::string> layer = layer_in(stored.name, ".base_layer.weight");
    if (!layer) layer = layer_in(stored.name, ".weight");
    const TensorInfo* const original = layer ? base_->find(*layer + ".weight") : nullptr;
    if (original != nullptr && shape_text(*original) == shape_text(stored) &&
        bytes_in(*base_, *original) == bytes_in(adapter_, stored)) {
      return;
    }
    throw file_error(adapter_.name(), "its tensor ", in_quotes(stored.name),
                     " is neither part of a linear layer's adapter nor a copy of a weight of ",
                     base_->name());
  }

  static std::vector<std::byte> bytes_in(TensorFile& file, const TensorInfo& stored) {
    std::vector<std::byte> bytes(checked_count(stored.dims, stored.name) * size_of(stored.type));
    file.read(stored.name, bytes);
    return bytes;
  }

  std::unique_ptr<TensorFile> base_;
  ModelSettings settings_;
  Safetensors adapter_;
  std::set<std::string> layers_;
  std::map<std::string, std::string> peft_names_;  ///< Of the folder's tensors, by the model's names.
};

void require_peft_files(const std::string& folder) {
  std::error_code absent;
  if (!std::filesystem::exists(peft_config_in(folder), absent)) {
    throw file_error(folder, "is not a PEFT folder: it has no adapter_config.json");
  }
  if (!std::filesystem::exists(peft_tensors_in(folder), absent)) {
    throw file_error(folder,
                     "has no adapter_model.safetensors; if it has a .bin file, let PEFT save it again");
  }
}

// A model that is built only for the names of its head. Null if the family has no trunk.
std::unique_ptr<Model> any_classifier(ModelSettings settings) {
  if (find_family(settings.kind) == nullptr || !settings.family().has_trunk()) return nullptr;
  settings.outputs = 1;
  return make_model(Graph().scope(), settings);
}

// The folder's head decides the number of outputs. Its labels are Graft's addition to the format.
void take_head(const AdaptedTensors& tensors, const Model& classifier, const PeftConfig& config,
               Metadata& base) {
  const int64_t before = ModelSettings::from_map(base.model).outputs;
  const TensorInfo* const weight = tensors.find_in_folder(classifier.output_layer()->weight().name());
  const bool has_head = weight != nullptr && !weight->dims.empty();
  if (!has_head && config.task_type != embedding_task) return;

  const int64_t outputs = has_head ? weight->dims[0] : 0;
  if (outputs != before && base.preprocessing) {
    throw file_error(tensors.name(),
                     "the adapters come with another head, so their base must be a model folder");
  }
  base.model["outputs"] = text(outputs);
  if (tensors.folder_metadata().contains(adapted_head_key)) {
    base.model[adapted_head_key] = tensors.folder_metadata().at(adapted_head_key);
  } else if (outputs != before) {
    base.model[adapted_head_key] = "{}";
  }
}

// Writing

// An embedder is exported as a bare encoder, whose layers have shorter names.
std::string peft_name_of(const Linear& layer, const Model& model) {
  const ModelSettings& settings = model.settings();
  if (settings.outputs > 0) return module_name(layer.name(), settings);
  return module_name(layer_in(stored_name(layer.weight().name(), settings), ".weight").value(), settings);
}

std::string peft_task_of(const ModelSettings& settings) {
  if (settings.is_language_model()) return "CAUSAL_LM";
  if (settings.family().takes != SampleKind::texts) return "";
  return settings.outputs > 0 ? "SEQ_CLS" : embedding_task;
}

// Adds the layers of a classifier's head that were trained whole.
void add_head_to_save(const Model& model, PeftConfig& config, std::vector<TensorToSave>& tensors) {
  for (const std::string& scope : model.settings().family().head_layers) {
    const size_t before = tensors.size();
    for (const Linear& layer : model.linear_layers()) {
      if (layer.adapter() != nullptr || !layer.weight().name().starts_with(scope + '.')) continue;
      for (const Tensor& tensor : {layer.weight(), layer.bias()}) {
        if (tensor) tensors.push_back(to_save(tensor, text(peft_prefix, tensor.name())));
      }
    }
    if (tensors.size() > before) config.modules_to_save.push_back(scope);
  }
}

/// PEFT takes a name for every module whose own name ends in it. So "q_proj" does, if all have an adapter.
std::vector<std::string> target_modules_of(const Model& model) {
  const auto last_part = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  std::set<std::string> not_on_all;
  for (const Linear& layer : model.linear_layers()) {
    if (layer.adapter() == nullptr) not_on_all.insert(last_part(module_name(layer.name(), model.settings())));
  }
  // PEFT adapts convolutions too.
  for (const Tensor& parameter : model.graph().parameters()) {
    const std::optional<std::string> layer = layer_in(parameter.name(), ".weight");
    if (layer && parameter.rank() > 2) not_on_all.insert(last_part(*layer));
  }
  std::set<std::string> targets;
  for (const Linear& layer : model.linear_layers()) {
    if (layer.adapter() == nullptr) continue;
    const std::string name = peft_name_of(layer, model);
    // Modules of any kind may be numbered alike.
    const bool is_number = last_part(name).find_first_not_of("0123456789") == std::string::npos;
    targets.insert(is_number || not_on_all.contains(last_part(name)) ? name : last_part(name));
  }
  return {targets.begin(), targets.end()};
}

}  // namespace

void require_savable_adapters(const Model& model, const std::string& folder) {
  if (model.settings().lora_rank == 0) {
    throw file_error(folder, "the model has no adapters to write, as it was trained without ",
                     option_text("lora_rank"));
  }
  for (const Tensor& tensor : model_tensors(model.graph())) {
    if (tensor.kind() == TensorKind::parameter) continue;
    throw file_error(folder, "adapters cannot hold ", in_quotes(tensor.name()),
                     ", which training changes too; export the whole model");
  }
  for (const Linear& layer : model.linear_layers()) {
    if (layer.adapter() == nullptr) continue;
    if (module_name(layer.name(), model.settings()).empty()) {
      throw file_error(folder, "transformers has no layer like ", in_quotes(layer.name()),
                       "; export the whole model, or leave that layer out of ", option_text("lora_on"));
    }
    if (!layer.adapter()->was_merged) continue;
    throw file_error(folder, "the adapters were merged into the weights, as every other export does; ",
                     "write them first, or open the model again");
  }
}

ModelFile with_adapter(ModelFile base, const std::string& folder) {
  require_peft_files(folder);
  ModelSettings settings = ModelSettings::from_map(base.metadata.model);
  if (settings.lora_rank != 0) {
    throw file_error(base.tensors->name(), "has adapters already; give the model that those of ", folder,
                     " were trained on");
  }
  const Blob config_file = Blob::map_file(peft_config_in(folder));
  const std::unique_ptr<Model> classifier = any_classifier(settings);
  const PeftConfig config = read_peft_config(config_file.bytes(), config_file.name(), classifier != nullptr);
  auto tensors = std::make_unique<AdaptedTensors>(std::move(base.tensors), settings, folder, config.rank,
                                                  classifier.get());

  settings.lora_rank = config.rank;
  settings.lora_alpha = config.alpha;
  settings.lora_on = tensors->globs();
  base.metadata.model.merge(settings.to_map());
  if (classifier && classifier->output_layer() != nullptr)
    take_head(*tensors, *classifier, config, base.metadata);
  base.tensors = std::move(tensors);
  return base;
}

bool has_unused_tokenizer(const std::string& folder) {
  const auto is_there = [&](const char* name) {
    std::error_code absent;
    return std::filesystem::exists(std::filesystem::path(folder) / name, absent);
  };
  const bool is_beside_a_model = is_there(config_file);  // The tokenizer is then that model's.
  return !is_beside_a_model &&
         (is_there("tokenizer.json") || is_there("tokenizer_config.json") || is_there("chat_template.jinja"));
}

void save_adapter(const Model& model, const std::string& folder, const HeadLabels& labels) {
  require_savable_adapters(model, folder);
  PeftConfig config{.task_type = peft_task_of(model.settings()), .target_modules = target_modules_of(model)};
  std::vector<TensorToSave> tensors;
  for (const Linear& layer : model.linear_layers()) {
    const Adapter* const adapter = layer.adapter();
    if (adapter == nullptr) continue;
    if (config.rank != 0 && (config.rank != adapter->rank || config.alpha != adapter->alpha)) {
      throw file_error(folder, "the adapter of ", in_quotes(layer.name()),
                       " has another rank or alpha than those before it");
    }
    config.rank = adapter->rank;
    config.alpha = adapter->alpha;
    config.has_transposed_weights |= layer.is_transposed();
    const auto add = [&](const Tensor& tensor, std::string_view suffix) {
      tensors.push_back(to_save(tensor, text(peft_prefix, peft_name_of(layer, model), suffix)));
    };
    add(adapter->a, peft_a_suffix);
    add(adapter->b, peft_b_suffix);
  }
  Settings metadata{{"format", "pt"}};
  if (model.has_trunk() && model.settings().outputs > 0) {
    add_head_to_save(model, config, tensors);
    metadata[adapted_head_key] = json_file_text(label_keys(labels, model.settings().outputs));
  }

  // New tensors beside an older config would load, with the wrong scale.
  write_staged(folder, peft_config_file, [&](const std::filesystem::path& stage) {
    write_safetensors(peft_tensors_in(stage), tensors, metadata);
    write_atomically(peft_config_in(stage), [&](std::ostream& out) { out << peft_config_text(config); });
  });
}

}  // namespace graft
