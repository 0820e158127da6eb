#include "models/families/encoders/bert_model.h"

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "models/families/encoders/embedding_steps.h"
#include "models/families/encoders/pooling.h"
#include "models/families/text_encoder.h"
#include "models/layers/attention_heads.h"
#include "models/layers/embedding.h"
#include "models/layers/named_activation.h"
#include "models/layers/norm.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// Of the weights at the start, as in transformers.
Initializer bert_init() { return init::normal(0.02); }

Linear bert_linear(const Scope& scope, int64_t inputs, int64_t outputs, bool bias = true) {
  return {scope, outputs, {.inputs = inputs, .bias = bias, .init = bert_init()}};
}

LayerNorm bert_norm(const Scope& scope, const ModelSettings& s) {
  const double epsilon =
      s.own.contains("norm_epsilon") ? s.own.at("norm_epsilon").number() : bert_norm_epsilon;
  return LayerNorm(scope, s.width, {.epsilon = epsilon});
}

// 0 if the family has no such setting.
int64_t own_size(const ModelSettings& s, const std::string& name) {
  return s.own.contains(name) ? s.own.at(name).integer() : 0;
}

std::optional<Embedding> type_embedding(const Scope& scope, const ModelSettings& s) {
  if (own_size(s, "token_types") == 0) return std::nullopt;
  return Embedding(scope, own_size(s, "token_types"), s.width, bert_init());
}

class BertEmbeddings {
 public:
  BertEmbeddings(const Scope& scope, const ModelSettings& s)
      : first_position_(own_size(s, "first_position")),
        tells_types_apart_(own_size(s, "token_types") > 1),
        words_(scope / "word_embeddings", own_size(s, "vocabulary"), s.width, bert_init()),
        positions_(scope / "position_embeddings", first_position_ + s.context, s.width, bert_init()),
        types_(type_embedding(scope / "token_type_embeddings", s)),
        norm_(bert_norm(scope / "LayerNorm", s)) {}

  Tensor operator()(const TextInputs& texts) const {
    Tensor embedded = words_(texts.ids);
    if (types_) {
      const bool looks_types_up = tells_types_apart_ && texts.types;
      embedded = embedded + (looks_types_up ? (*types_)(texts.types) : first_type());
    }
    return norm_(embedded + positions(texts.ids.size(1)));
  }

 private:
  Size width() const { return words_.weight().size(1); }

  Tensor first_type() const { return reshape(pick(types_->weight(), 0, 0), Shape{.output = {width()}}); }

  // With their length in the batch row, as the tokens' is, the positions broadcast over the samples.
  Tensor positions(const Size& length) const {
    const Tensor rows =
        slice(positions_.weight(), 0, {.start = first_position_, .stop = first_position_ + length});
    return reshape(rows, Shape{.batch = {length}, .output = {width()}});
  }

  int64_t first_position_;
  bool tells_types_apart_;
  Embedding words_;
  Embedding positions_;
  std::optional<Embedding> types_;
  LayerNorm norm_;
};

/// The states of some tokens of each text, and how they are laid out.
struct TokenStates {
  Tensor values;
  Packing packing;
};

class BertBlock {
 public:
  BertBlock(const Scope& scope, const ModelSettings& s, const BertLayout& layout)
      : name_(scope.name()),
        heads_(s.heads),
        dropout_(s.dropout),
        activation_(s.own.at("activation").written()),
        query_(bert_linear(scope / layout.query, s.width, s.width)),
        key_(bert_linear(scope / layout.key, s.width, s.width)),
        value_(bert_linear(scope / layout.value, s.width, s.width)),
        attention_output_(bert_linear(scope / layout.attention_output, s.width, s.width)),
        attention_norm_(bert_norm(scope / layout.attention_norm, s)),
        up_(bert_linear(scope / layout.mlp_up, s.width, own_size(s, "mlp_width"))),
        down_(bert_linear(scope / layout.mlp_down, own_size(s, "mlp_width"), s.width)),
        mlp_norm_(bert_norm(scope / layout.mlp_norm, s)) {}

  /// The next states of the tokens in `wanted`, which attend to `all`.
  TokenStates operator()(const TokenStates& wanted, const TokenStates& all, const Tensor& padding_bias,
                         Mode mode) const {
    const Tensor queries = by_head(query_, wanted);
    const Tensor keys = by_head(key_, all);
    const Tensor values = by_head(value_, all);
    // Padding is made of real tokens or of zeros, so its states are finite.
    const AttentionOptions options{
        .bias = padding_bias, .dropout = dropout_, .mode = mode, .hidden_is_finite = true};
    const Tensor mixed = attention(queries, keys, values, options).named(name_ + ".attention");

    const Packing& packing = wanted.packing;
    const Tensor joined = packing.pack(join_heads(mixed));
    const Tensor from_attention = packing.dropout(attention_output_(joined), dropout_, mode);
    const Tensor attended = attention_norm_(wanted.values + from_attention);
    const Tensor widened = activate(up_(attended), activation_);
    const Tensor from_mlp = packing.dropout(down_(widened), dropout_, mode);
    return {.values = mlp_norm_(attended + from_mlp), .packing = packing};
  }

 private:
  Tensor by_head(const Linear& projection, const TokenStates& states) const {
    return split_heads(states.packing.unpack(projection(states.values)), heads_);
  }

  std::string name_;
  int64_t heads_;
  double dropout_;
  std::string activation_;
  Linear query_;
  Linear key_;
  Linear value_;
  Linear attention_output_;
  LayerNorm attention_norm_;
  Linear up_;
  Linear down_;
  LayerNorm mlp_norm_;
};

// What attention adds to its scores, [n, 1, 1, length]: 0 for a token, and -inf for padding.
Tensor padding_bias_of(const Tensor& is_token) {
  const Tensor bias = where(is_token, 0.0, -std::numeric_limits<double>::infinity());
  return reshape(bias, Shape{.batch = {is_token.size(0), 1, 1, is_token.size(1)}}).named("padding_bias");
}

// [n, 1, width], which is not packed.
TokenStates first_tokens(const TokenStates& states, const Tensor& ids) {
  if (!states.packing) return {.values = slice(states.values, 1, {.stop = 1})};
  const Tensor slots = slice(arange(ids.graph(), ids.shape()), 1, {.stop = 1});
  return {.values = pick_rows(states.values, states.packing.places_of(slots))};
}

class BertTrunk {
 public:
  BertTrunk(const Scope& scope, const ModelSettings& s, const BertLayout& layout)
      : dropout_(s.dropout), embeddings_(scope / "embeddings", s) {
    while (std::ssize(blocks_) < s.layers)
      blocks_.emplace_back(scope / layout.blocks / blocks_.size(), s, layout);
  }

  /// The tokens' last states, pooled in each of these modes.
  Tensor operator()(const TextInputs& texts, const std::vector<std::string>& pooling, Mode mode) const {
    const Tensor is_token =
        texts.mask ? not_equal(texts.mask, 0) : full(texts.ids.graph(), texts.ids.shape(), 1);
    const Tensor padding_bias = texts.mask ? padding_bias_of(is_token) : Tensor();
    const bool reads_only_first = pooling == std::vector<std::string>{"cls"};

    const Tensor embedded = dropout(embeddings_(texts), dropout_, mode);
    TokenStates states{.values = texts.packing.pack(embedded), .packing = texts.packing};
    for (const BertBlock& block : blocks_) {
      // Of the other tokens, the last block then needs just the keys and the values.
      const bool wants_only_first = reads_only_first && &block == &blocks_.back();
      const TokenStates wanted = wants_only_first ? first_tokens(states, texts.ids) : states;
      states = block(wanted, states, padding_bias, mode);
    }

    const Tensor padded = states.packing.unpack(states.values);
    std::vector<Tensor> parts;
    for (const std::string& way : pooling) parts.push_back(pooled(padded, is_token, way));
    return (parts.size() == 1 ? parts[0] : concat(parts)).named("features");
  }

 private:
  double dropout_;
  BertEmbeddings embeddings_;
  std::vector<BertBlock> blocks_;
};

class BertClassifier final : public TextEncoder {
 public:
  BertClassifier(const Scope& scope, const ModelSettings& s, const BertLayout& layout)
      : TextEncoder(scope.graph(), s),
        layout_(layout),
        trunk_(scope / layout.trunk, s, layout),
        hidden_(bert_linear(scope / layout.head_hidden, s.width, s.width)),
        output_(bert_linear(scope / layout.head_output, s.width, s.outputs)) {}

  Tensor before_output(const Tensor& features, Mode mode) const override {
    const double rate = settings().dropout;
    const Tensor kept = layout_.drops_features ? dropout(features, rate, mode) : features;
    return dropout(activate(hidden_(kept), layout_.head_activation), rate, mode);
  }

  const Linear* output_layer() const override { return &output_; }

 private:
  Tensor encode(const TextInputs& texts, Mode mode) const override { return trunk_(texts, {"cls"}, mode); }

  Tensor forward_head(const Tensor& features, Mode mode) const override {
    return output_(before_output(features, mode));
  }

  BertLayout layout_;
  BertTrunk trunk_;
  Linear hidden_;
  Linear output_;
};

class BertEmbedder final : public TextEncoder {
 public:
  BertEmbedder(const Scope& scope, const ModelSettings& s, const BertLayout& layout)
      : TextEncoder(scope.graph(), s),
        steps_(EmbeddingSteps::of(s)),
        trunk_(scope / layout.trunk, s, layout) {
    if (!layout.pooler.empty()) {
      pooler_ = bert_linear(scope / layout.pooler, s.width, s.width);
      pooler_->weight().freeze();
      pooler_->bias().freeze();
    }
    for (const DenseStep& step : steps_.dense) {
      const size_t number = dense_.size();
      const int64_t inputs = steps_.width_before(number, s.width);
      dense_.push_back(bert_linear(scope / dense_steps_scope / number, inputs, step.outputs, step.bias));
    }
  }

  const Linear* spare_layer() const override { return pooler_ ? &*pooler_ : nullptr; }

 private:
  Tensor encode(const TextInputs& texts, Mode mode) const override {
    return trunk_(texts, steps_.pooling, mode);
  }

  Tensor forward_head(const Tensor& features, Mode /*mode*/) const override {
    Tensor x = features;
    for (size_t step = 0; step < dense_.size(); ++step)
      x = activate(dense_[step](x), steps_.dense[step].activation);
    if (steps_.normalize) x = at_unit_length(x);
    const int64_t width = steps_.width_before(dense_.size(), settings().width);
    const bool truncates = steps_.truncate_to > 0 && steps_.truncate_to < width;
    return truncates ? slice(x, 1, {.stop = steps_.truncate_to}) : x;
  }

  EmbeddingSteps steps_;
  BertTrunk trunk_;
  std::optional<Linear> pooler_;
  std::vector<Linear> dense_;
};

}  // namespace

std::unique_ptr<Model> make_bert(const Scope& scope, const ModelSettings& settings,
                                 const BertLayout& layout) {
  if (settings.outputs == 0) return std::make_unique<BertEmbedder>(scope, settings, layout);
  return std::make_unique<BertClassifier>(scope, settings, layout);
}

}  // namespace graft::families
