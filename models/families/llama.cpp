// llama: the decoder of "LLaMA: Open and Efficient Foundation Language Models" (Touvron et al., 2023). An
// embedding, `layers` blocks of `width`, a norm, and an output layer that shares the embedding's weight
// unless `untied_head` is set. Positions enter only by turning the queries and keys. Names and layouts are
// those of Hugging Face's LlamaForCausalLM. Three more variants differ in a detail each:
//
//   mistral   attends to a sliding window of the last tokens
//   qwen2     has biases on queries, keys and values, and may have a window too
//   qwen3     normalises each head's queries and keys, and may have a window too

#include "models/families/llama.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "framework/io/file_error.h"
#include "models/families/gguf_layouts.h"
#include "models/families/rotary_settings.h"
#include "models/families/table.h"
#include "models/layers/attention_heads.h"
#include "models/layers/embedding.h"
#include "models/layers/norm.h"
#include "ops/ops.h"

namespace graft {
namespace {

// `sliding_layers` is "all", or has one of these for each layer.
constexpr char full_layer = '0';
constexpr char sliding_layer = '1';

std::vector<int64_t> windows_of(const ModelSettings& s) {
  const std::string& layers = s.own.at("sliding_layers").written();
  std::vector<int64_t> windows(s.layers, s.own.at("sliding_window").integer());
  if (layers == "all") return windows;
  for (size_t layer = 0; layer < windows.size(); ++layer) {
    if (layers.at(layer) == full_layer) windows[layer] = 0;
  }
  return windows;
}

}  // namespace

LlamaSettings::LlamaSettings(const ModelSettings& settings)
    : variant(settings.own.at("variant").written()),
      width(settings.width),
      heads(settings.heads),
      kv_heads(settings.own.at("kv_heads").integer()),
      head_width(settings.own.at("head_width").integer()),
      mlp_width(settings.own.at("mlp_width").integer()),
      norm_epsilon(settings.own.at("norm_epsilon").number()),
      dropout(settings.dropout),
      output_bias(settings.own.at("attention_bias").is_on()),
      qkv_bias(output_bias || variant == "qwen2"),
      mlp_bias(settings.own.at("mlp_bias").is_on()),
      qk_norm(variant == "qwen3"),
      rotary(rotary_of(settings)),
      windows(windows_of(settings)) {}

namespace families {
namespace {

// The model.

// Of the weights at the start, as in transformers.
constexpr double llama_deviation = 0.02;

Linear llama_projection(const Scope& scope, int64_t inputs, int64_t outputs, bool bias) {
  return {scope, outputs, {.inputs = inputs, .bias = bias, .init = init::normal(llama_deviation)}};
}

/// What all blocks of one call share.
struct LlamaCall {
  Mode mode = Mode::eval;
  Packing packing;
  RopeOptions rope;
  /// Makes the input the next piece of a sequence whose earlier keys and values are cached there.
  SequenceMemory* memory = nullptr;
};

class LlamaAttention {
 public:
  LlamaAttention(const Scope& scope, const LlamaSettings& s, int64_t window)
      : name_(scope.name()),
        heads_(s.heads),
        kv_heads_(s.kv_heads),
        window_(window),
        dropout_(s.dropout),
        query_(llama_projection(scope / "q_proj", s.width, s.heads * s.head_width, s.qkv_bias)),
        key_(llama_projection(scope / "k_proj", s.width, s.kv_heads * s.head_width, s.qkv_bias)),
        value_(llama_projection(scope / "v_proj", s.width, s.kv_heads * s.head_width, s.qkv_bias)),
        output_(llama_projection(scope / "o_proj", s.heads * s.head_width, s.width, s.output_bias)) {
    if (!s.qk_norm) return;
    const NormOptions norm{.epsilon = s.norm_epsilon};
    query_norm_.emplace(scope / "q_norm", s.head_width, norm);
    key_norm_.emplace(scope / "k_norm", s.head_width, norm);
  }

  Tensor operator()(const Tensor& x, const LlamaCall& call) const {
    const Packing& packing = call.packing;
    Tensor queries = split_heads(packing.unpack(query_(x)), heads_);
    Tensor keys = split_heads(packing.unpack(key_(x)), kv_heads_);
    Tensor values = split_heads(packing.unpack(value_(x)), kv_heads_).named(name_ + ".values");
    if (query_norm_) queries = (*query_norm_)(queries);
    if (key_norm_) keys = (*key_norm_)(keys);
    queries = rope(queries, call.rope).named(name_ + ".queries");
    keys = rope(keys, call.rope).named(name_ + ".keys");

    // Padding on the right needs no mask, as no token before it looks ahead. A cache starts at zero.
    AttentionOptions options{
        .causal = true, .window = window_, .dropout = dropout_, .mode = call.mode, .hidden_is_finite = true};
    if (call.memory != nullptr) {
      keys = cached(*call.memory, keys);
      values = cached(*call.memory, values);
      options.offset = call.memory->position();
    }
    const Tensor mixed = attention(queries, keys, values, options).named(name_);
    return output_(packing.pack(join_heads(mixed)));
  }

 private:
  std::string name_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t window_;
  double dropout_;
  Linear query_;
  Linear key_;
  Linear value_;
  Linear output_;
  std::optional<RmsNorm> query_norm_;
  std::optional<RmsNorm> key_norm_;
};

class LlamaBlock {
 public:
  LlamaBlock(const Scope& scope, const LlamaSettings& s, int64_t window)
      : name_(scope.name()),
        attention_norm_(scope / "input_layernorm", s.width, {.epsilon = s.norm_epsilon}),
        attention_(scope / "self_attn", s, window),
        mlp_norm_(scope / "post_attention_layernorm", s.width, {.epsilon = s.norm_epsilon}),
        gate_(llama_projection(scope / "mlp" / "gate_proj", s.width, s.mlp_width, s.mlp_bias)),
        up_(llama_projection(scope / "mlp" / "up_proj", s.width, s.mlp_width, s.mlp_bias)),
        down_(llama_projection(scope / "mlp" / "down_proj", s.mlp_width, s.width, s.mlp_bias)) {}

  Tensor operator()(const Tensor& x, const LlamaCall& call) const {
    const Tensor attended = (x + attention_(attention_norm_(x), call)).named(name_ + ".attended");
    return (attended + mlp(mlp_norm_(attended))).named(name_);
  }

 private:
  // SwiGLU.
  Tensor mlp(const Tensor& x) const {
    const Tensor gate = silu(gate_(x));
    const Tensor gated = (gate * up_(x)).named(name_ + ".gated");
    return down_(gated);
  }

  std::string name_;
  RmsNorm attention_norm_;
  LlamaAttention attention_;
  RmsNorm mlp_norm_;
  Linear gate_;
  Linear up_;
  Linear down_;
};

std::vector<LlamaBlock> llama_blocks(const Scope& scope, const LlamaSettings& s) {
  std::vector<LlamaBlock> blocks;
  for (const int64_t window : s.windows) blocks.emplace_back(scope / blocks.size(), s, window);
  return blocks;
}

class Llama final : public LanguageModel {
 public:
  Llama(const Scope& scope, const ModelSettings& s) : Llama(scope, s, LlamaSettings(s)) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    const Tensor h = trunk(piece, {.memory = &memory});
    return head(memory.last_token_of(h));
  }

  bool reads_sequences_together() const override { return true; }

  const Linear* output_layer() const override { return own_head_ ? &*own_head_ : nullptr; }

 private:
  Llama(const Scope& scope, const ModelSettings& s, const LlamaSettings& llama)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "model" / "embed_tokens", s.outputs, s.width, init::normal(llama_deviation)),
        blocks_(llama_blocks(scope / "model" / "layers", llama)),
        norm_(scope / "model" / "norm", s.width, {.epsilon = llama.norm_epsilon}),
        frequencies_(llama.rotary.frequencies(llama.head_width)) {
    if (s.untied_head) own_head_ = llama_projection(scope / "lm_head", s.width, s.outputs, /*bias=*/false);
  }

  Tensor forward(const Tensor& tokens, Mode mode) const override {
    return head(trunk(tokens, {.mode = mode}));
  }

  Tensor forward_at(const Tensor& tokens, const Tensor& rows, Mode mode) const override {
    return forward_packed(tokens, rows, {}, mode);
  }

  Tensor forward_packed(const Tensor& tokens, const Tensor& rows, const Packing& packing,
                        Mode mode) const override {
    const Tensor places = packing.places_of(rows);
    return head(pick_rows(trunk(tokens, {.mode = mode, .packing = packing}), places));
  }

  Tensor trunk(const Tensor& tokens, LlamaCall call) const {
    call.rope.frequencies = graph().constant({.output = {std::ssize(frequencies_)}}, frequencies_);
    if (call.memory != nullptr) call.rope.offset = call.memory->position();

    Tensor h = call.packing.pack(tokens_(tokens));
    for (const LlamaBlock& block : blocks_) h = block(h, call);
    return h;
  }

  Tensor head(const Tensor& h) const {
    if (own_head_) return (*own_head_)(norm_(h));
    return linear(norm_(h), tokens_.weight()).named("lm_head");
  }

  Embedding tokens_;
  std::vector<LlamaBlock> blocks_;
  RmsNorm norm_;
  std::vector<float> frequencies_;
  std::optional<Linear> own_head_;
};

// Its settings.

std::vector<ModelType> llama_variants() {
  return {{.name = "llama", .architecture = "LlamaForCausalLM"},
          {.name = "mistral", .architecture = "MistralForCausalLM"},
          {.name = "qwen2", .architecture = "Qwen2ForCausalLM"},
          {.name = "qwen3", .architecture = "Qwen3ForCausalLM"}};
}

// What transformers' classes can be configured to have. Keeping to that, every model can be exported.
bool may_have_attention_bias(const std::string& variant) { return variant == "llama" || variant == "qwen3"; }
bool may_have_mlp_bias(const std::string& variant) { return variant == "llama"; }
bool may_have_window(const std::string& variant) { return variant != "llama"; }

OwnSettings llama_defaults() {
  // The three sizes that are 0 follow from others.
  OwnSettings own{{"variant", "llama"}, {"kv_heads", 0},        {"head_width", 0},
                  {"mlp_width", 0},     {"norm_epsilon", 1e-6}, {"attention_bias", false},
                  {"mlp_bias", false},  {"sliding_window", 0},  {"sliding_layers", "all"}};
  own.merge(rotary_settings({}));
  return own;
}

void derive_llama(const ModelSettings& /*asked*/, ModelSettings& all) {
  const auto fill_in = [&](const std::string& name, int64_t size) {
    if (all.own.at(name).integer() == 0) all.own.at(name) = size;
  };
  fill_in("kv_heads", all.heads);
  if (all.heads > 0) fill_in("head_width", all.width / all.heads);
  // Two thirds of the usual 4 * width, as the mlp has three matrices and not two. Rounded up to whole
  // vectors.
  constexpr int64_t vector = 16;
  const int64_t width = std::clamp<int64_t>(all.width, 0, ModelSettings::max_size);
  fill_in("mlp_width", (width * 8 / 3 + vector - 1) / vector * vector);
}

void check_llama_sizes(const LlamaSettings& s, const OptionChecks& checks) {
  checks.at_least("kv_heads", s.kv_heads, 1)
      .at_least("head_width", s.head_width, 2)
      .at_least("mlp_width", s.mlp_width, 1)
      .at_least("norm_epsilon", s.norm_epsilon, 0);
  // transformers refuses this too, even with a head_width of its own.
  if (s.variant == "llama" && s.width % s.heads != 0) {
    checks.fail(text("a width of ", s.width, " cannot be split into ", s.heads, " heads"));
  }
  if (s.heads % s.kv_heads != 0) {
    checks.fail(text(s.heads, " heads cannot share ", s.kv_heads, " kv_heads equally"));
  }
  if (s.head_width % 2 != 0) {
    checks.fail(text("head_width must be even, as its features turn in pairs, and is ", s.head_width));
  }
  // Far above real use. The frequencies are worked out before any weight shows that a file is wrong.
  constexpr int64_t widest_head = 1 << 16;
  if (s.head_width > widest_head) checks.fail(text("head_width must be at most ", widest_head));
  if (s.mlp_width > ModelSettings::max_size)
    checks.fail(text("mlp_width must be at most ", ModelSettings::max_size));
}

void check_llama_variant(const LlamaSettings& s, const OptionChecks& checks) {
  const std::vector<ModelType> variants = llama_variants();
  if (std::ranges::count(variants, s.variant, &ModelType::name) == 0) {
    const auto name_of = [](const ModelType& type) { return type.name; };
    checks.fail(
        text("variant must be one of ", join(variants, ", ", name_of), ", not ", in_quotes(s.variant)));
  }
  const auto refuse = [&](const char* setting) {
    checks.fail(text("the variant ", s.variant, " has no ", setting));
  };
  if (s.output_bias && !may_have_attention_bias(s.variant)) refuse("attention_bias");
  if (s.mlp_bias && !may_have_mlp_bias(s.variant)) refuse("mlp_bias");
  if (std::ranges::max(s.windows) > 0 && !may_have_window(s.variant)) refuse("sliding_window");
}

void check_llama(const ModelSettings& s, const OptionChecks& checks) {
  const std::string& layers = s.own.at("sliding_layers").written();
  const bool has_only_digits = layers.find_first_not_of({full_layer, sliding_layer}) == std::string::npos;
  if (layers != "all" && (std::ssize(layers) != s.layers || !has_only_digits)) {
    checks.fail(text("sliding_layers must be 'all', or a 0 or 1 for each of the ", s.layers, " layers, not ",
                     in_quotes(layers)));
  }
  checks.at_least("sliding_window", s.own.at("sliding_window").integer(), 0);
  check_rotary(s, checks);

  const LlamaSettings llama(s);
  check_llama_sizes(llama, checks);
  check_llama_variant(llama, checks);
}

// Its folders.

/// What transformers takes for the keys that a config.json leaves out. 0 follows from other keys.
struct UsualLlama {
  int64_t vocabulary = 32000;
  int64_t mlp_width = 11008;
  int64_t context = 2048;
  int64_t kv_heads = 0;
  int64_t head_width = 0;
};

UsualLlama usual_for(const std::string& variant) {
  if (variant == "llama") return {};
  if (variant == "mistral") return {.mlp_width = 14336, .context = 131072, .kv_heads = 8};
  const int64_t head_width = variant == "qwen3" ? 128 : 0;
  return {
      .vocabulary = 151936, .mlp_width = 22016, .context = 32768, .kv_heads = 32, .head_width = head_width};
}

// As the setting `sliding_layers` has it. Without `layer_types`, the layers from `first_sliding` on slide.
std::string sliding_layers_in(ModelConfig& config, int64_t layers, int64_t first_sliding) {
  const std::vector<std::string> types = config.words("layer_types");
  if (!types.empty() && std::ssize(types) != layers) {
    config.fail(text("layer_types has ", types.size(), " entries for ", layers, " layers"));
  }
  std::string pattern;
  for (int64_t layer = 0; layer < std::min(layers, ModelSettings::max_layers); ++layer) {
    const bool slides = types.empty() ? layer >= first_sliding : types[layer] == "sliding_attention";
    if (!types.empty() && !slides && types[layer] != "full_attention") {
      config.fail(text("layer_types has ", in_quotes(types[layer]),
                       ", and Graft needs full_attention or sliding_attention"));
    }
    pattern += slides ? sliding_layer : full_layer;
  }
  return pattern;
}

void read_windows(ModelConfig& config, const std::string& variant, ModelSettings& s) {
  int64_t window = 0;
  int64_t first_sliding = 0;
  if (may_have_window(variant)) {
    window = config.size("sliding_window", config.is_null("sliding_window") ? 0 : 4096, /*least=*/0);
  }
  if (variant.starts_with("qwen")) {
    if (!config.is_on("use_sliding_window", false)) window = 0;
    first_sliding = config.size("max_window_layers", 28, /*least=*/0);
  }
  const std::string layers = sliding_layers_in(config, s.layers, window > 0 ? first_sliding : s.layers);
  if (layers.find(sliding_layer) == std::string::npos) return;
  if (window == 0) config.fail("layer_types has sliding_attention, but no sliding_window is in use");
  s.own["sliding_window"] = window;
  if (layers.find(full_layer) != std::string::npos) s.own["sliding_layers"] = layers;
}

ModelSettings llama_from_config(ModelConfig& config) {
  const std::string variant = config.word("model_type", "");
  const UsualLlama usual = usual_for(variant);
  ModelSettings s;
  s.outputs = config.size("vocab_size", usual.vocabulary);
  s.layers = config.size("num_hidden_layers", 32);
  s.heads = config.size("num_attention_heads", 32);
  s.width = config.size("hidden_size", 4096);
  s.context = config.size("max_position_embeddings", usual.context);
  s.dropout = config.number("attention_dropout", 0);
  s.untied_head = !config.is_on("tie_word_embeddings", false);

  s.own = rotary_settings(rotary_from_config(config, s.context));
  s.own["variant"] = variant;
  s.own["kv_heads"] =
      config.size("num_key_value_heads", config.is_null("num_key_value_heads") ? 0 : usual.kv_heads);
  s.own["head_width"] = config.size("head_dim", usual.head_width);
  s.own["mlp_width"] = config.size("intermediate_size", usual.mlp_width);
  s.own["norm_epsilon"] = config.number("rms_norm_eps", 1e-6);
  if (may_have_attention_bias(variant)) s.own["attention_bias"] = config.is_on("attention_bias", false);
  if (may_have_mlp_bias(variant)) s.own["mlp_bias"] = config.is_on("mlp_bias", false);
  read_windows(config, variant, s);
  config.one_of("hidden_act", {"silu", "swish"});
  config.require("use_mrope", false);

  // Keys of published models that transformers does not read, or only for another variant.
  config.ignore({"pretraining_tp", "max_sequence_length", "is_llama_config", "rope_interleaved",
                 "attention_bias", "mlp_bias"});
  return s;
}

JsonMembers windows_to_config(const LlamaSettings& s) {
  if (!may_have_window(s.variant)) return {};
  const auto [narrowest, widest] = std::ranges::minmax(s.windows);
  JsonMembers config{{"sliding_window", widest > 0 ? text(widest) : "null"}};
  if (s.variant.starts_with("qwen")) {
    config.merge(json_members({{"use_sliding_window", widest > 0}, {"max_window_layers", int64_t{0}}}));
  }
  if (narrowest != widest) {
    std::vector<std::string> types;
    for (const int64_t window : s.windows)
      types.emplace_back(window > 0 ? "sliding_attention" : "full_attention");
    config["layer_types"] = json_list(types);
  }
  return config;
}

JsonMembers llama_to_config(const ModelSettings& s) {
  const LlamaSettings llama(s);
  JsonObject keys{{"model_type", llama.variant},
                  {"vocab_size", s.outputs},
                  {"num_hidden_layers", s.layers},
                  {"num_attention_heads", s.heads},
                  {"hidden_size", s.width},
                  {"max_position_embeddings", s.context},
                  {"attention_dropout", s.dropout},
                  {"tie_word_embeddings", !s.untied_head},
                  {"num_key_value_heads", llama.kv_heads},
                  {"head_dim", llama.head_width},
                  {"intermediate_size", llama.mlp_width},
                  {"rms_norm_eps", llama.norm_epsilon},
                  {"hidden_act", "silu"}};
  if (may_have_attention_bias(llama.variant)) keys.emplace_back("attention_bias", llama.output_bias);
  if (may_have_mlp_bias(llama.variant)) keys.emplace_back("mlp_bias", llama.mlp_bias);
  JsonMembers config = json_members(keys);
  config.merge(rotary_to_config(llama.rotary));
  config.merge(windows_to_config(llama));
  return config;
}

std::optional<std::string> llama_tensor_name(const std::string& stored, const ModelSettings& /*settings*/) {
  // Old files hold the frequencies, and transformers works them out anew too.
  if (stored.ends_with("rotary_emb.inv_freq")) return std::nullopt;
  const bool is_of_bare_model =
      stored.starts_with("embed_tokens.") || stored.starts_with("layers.") || stored.starts_with("norm.");
  return is_of_bare_model ? "model." + stored : stored;
}

}  // namespace

Family llama() {
  return {
      .name = "llama",
      .takes = SampleKind::tokens,
      .defaults = {.layers = 4, .heads = 4, .width = 128, .context = 64, .own = llama_defaults()},
      .context_is_limit = true,
      .can_untie_head = true,
      .decays_only_matrices = true,
      .packs_tokens = true,
      .derive = derive_llama,
      .check = check_llama,
      .build = construct<Llama>,
      .training = gpt().training,
      .folder = {.model_types = llama_variants(),
                 .from_config = llama_from_config,
                 .to_config = llama_to_config,
                 .tensor_name = llama_tensor_name,
                 .tied_embedding = "model.embed_tokens.weight"},
      .gguf = llama_as_gguf,
  };
}

}  // namespace families
}  // namespace graft
