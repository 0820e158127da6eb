#include "models/export/gguf/scheme.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "framework/io/file_error.h"
#include "models/data/tokenizer/byte_spelling.h"
#include "models/data/tokenizer/json_tree.h"
#include "models/data/tokenizer/metaspace.h"
#include "models/data/tokenizer/word_patterns.h"

namespace graft::gguf {
namespace {

using tokenization::JsonNode;
using tokenization::Metaspace;

struct Components {
  explicit Components(const JsonNode& file)
      : model(file["model"]),
        normalizers(tokenization::steps_of(file.find("normalizer"), "normalizers")),
        splitters(tokenization::steps_of(file.find("pre_tokenizer"), "pretokenizers")) {}

  JsonNode model;
  std::vector<JsonNode> normalizers;
  std::vector<JsonNode> splitters;
};

bool has_type(const JsonNode& step, std::string_view type) { return step["type"].as_string() == type; }

Error lacks_step(const JsonNode& step) {
  return step.error("llama.cpp has nothing like this ", step["type"].as_string(), " step");
}

Error lacks_option(const JsonNode& option) { return option.error("llama.cpp lacks this option"); }

// Byte-level BPE.

constexpr std::string_view digit_regex = R"(\p{N})";
constexpr std::string_view tekken_regex =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

struct KnownPreTokenizer {
  std::string_view name;
  /// Each cuts up the words of the one before.
  std::vector<std::string_view> patterns;
  /// Whether a word that is a token is taken whole. In llama.cpp, this comes with the name.
  bool ignores_merges = false;
  bool guesses_case = false;
};

std::vector<KnownPreTokenizer> known_pre_tokenizers() {
  return {
      {.name = "gpt-2", .patterns = {tokenization::gpt2_regex}},
      {.name = "smollm", .patterns = {digit_regex, tokenization::gpt2_regex}},
      {.name = "llama-bpe", .patterns = {tokenization::llama3_regex}, .ignores_merges = true},
      {.name = "smaug-bpe", .patterns = {tokenization::llama3_regex}},
      {.name = "qwen2", .patterns = {tokenization::qwen_regex}},
      {.name = "tekken", .patterns = {tekken_regex}, .ignores_merges = true, .guesses_case = true},
  };
}

// The pattern whose matches a step makes words of their own.
std::string_view pattern_of(const JsonNode& step) {
  if (has_type(step, "Digits") && step["individual_digits"].as_bool()) return digit_regex;
  if (has_type(step, "Split") && step["behavior"].as_string() == "Isolated") {
    if (const std::optional<JsonNode> regex = step["pattern"].find("Regex")) return regex->as_string();
  }
  throw lacks_step(step);
}

std::vector<std::string_view> patterns_of(const std::vector<JsonNode>& splitters) {
  std::vector<std::string_view> patterns;
  for (size_t i = 0; i + 1 < splitters.size(); ++i) patterns.push_back(pattern_of(splitters[i]));
  const JsonNode& byte_level = splitters.back();
  if (byte_level["add_prefix_space"].as_bool()) throw lacks_option(byte_level["add_prefix_space"]);
  if (byte_level.flag("use_regex", true)) patterns.push_back(tokenization::gpt2_regex);
  return patterns;
}

Scheme byte_level_scheme(const Components& components) {
  for (const JsonNode& step : components.normalizers) {
    if (!has_type(step, "NFC")) throw lacks_step(step);
  }
  const std::vector<std::string_view> patterns = patterns_of(components.splitters);
  const bool ignores_merges = components.model.flag("ignore_merges", false);
  for (const KnownPreTokenizer& known : known_pre_tokenizers()) {
    if (known.patterns != patterns || known.ignores_merges != ignores_merges) continue;
    return {.is_byte_level = true,
            .pre_tokenizer = std::string(known.name),
            .guesses_case = known.guesses_case,
            .composes = !components.normalizers.empty()};
  }
  throw Error(text("pre_tokenizer: none that Graft knows of llama.cpp cuts words by [",
                   join(patterns, ", ", in_quotes), "] with ignore_merges ", ignores_merges ? "on" : "off"));
}

// BPE with byte fallback.

constexpr std::string_view shown_space = "▁";

bool prepends_space(const JsonNode& step) {
  return has_type(step, "Prepend") && step["prepend"].as_string() == shown_space;
}

bool shows_spaces(const JsonNode& step) {
  if (!has_type(step, "Replace")) return false;
  const std::optional<JsonNode> pattern = step["pattern"].find("String");
  return pattern && pattern->as_string() == " " && step["content"].as_string() == shown_space;
}

// Older files handle spaces in the normaliser: perhaps Prepend, and then Replace.
Scheme::Prefix prefix_of_normalizers(const std::vector<JsonNode>& steps) {
  if (steps.empty())
    throw Error("pre_tokenizer: llama.cpp needs spaces to be spelt as \"▁\" or by ByteLevel");
  const bool prepends = steps.size() > 1 && prepends_space(steps.front());
  const size_t replace = prepends ? 1 : 0;
  if (!shows_spaces(steps[replace])) throw lacks_step(steps[replace]);
  if (replace + 1 < steps.size()) throw lacks_step(steps[replace + 1]);
  return prepends ? Scheme::Prefix::every_part : Scheme::Prefix::nowhere;
}

bool merges_across_words(const Tokenizer& tokenizer) {
  return std::ranges::any_of(tokenizer.merges(), [&](const auto& merge) {
    return tokenizer.token(merge.second).starts_with(shown_space);
  });
}

// Newer ones have the pre-tokenizer Metaspace alone.
Scheme::Prefix prefix_of_metaspace(const Components& components, const Tokenizer& tokenizer) {
  const JsonNode& step = components.splitters.front();
  if (!has_type(step, "Metaspace")) throw lacks_step(step);
  if (components.splitters.size() > 1) throw lacks_step(components.splitters[1]);
  if (!components.normalizers.empty()) throw lacks_step(components.normalizers.front());

  const Metaspace metaspace(step);
  if (metaspace.replacement != shown_space) throw lacks_option(step["replacement"]);
  if (metaspace.splits && merges_across_words(tokenizer))
    throw step.error("llama.cpp does not split at spaces, and would merge across them");
  if (metaspace.prepend == Metaspace::Prepend::first) return Scheme::Prefix::start;
  if (metaspace.prepend == Metaspace::Prepend::always) return Scheme::Prefix::parts_that_lack;
  return Scheme::Prefix::nowhere;
}

Scheme byte_fallback_scheme(const Components& components, const Tokenizer& tokenizer) {
  const JsonNode& model = components.model;
  if (!model.flag("byte_fallback", false))
    throw model.error("llama.cpp needs byte_fallback, or a pre_tokenizer that ends with ByteLevel");
  if (model.flag("ignore_merges", false)) throw lacks_option(model["ignore_merges"]);
  for (int byte = 0; byte < 256; ++byte) {
    const std::string token = tokenization::byte_token(static_cast<unsigned char>(byte));
    if (!tokenizer.id(token)) throw model.error("llama.cpp needs a token for each byte, such as ", token);
  }
  if (components.splitters.empty()) return {.prefix = prefix_of_normalizers(components.normalizers)};
  return {.prefix = prefix_of_metaspace(components, tokenizer)};
}

void refuse_options_of_added_tokens(const JsonNode& file) {
  const std::optional<JsonNode> tokens = file.find("added_tokens");
  if (!tokens) return;
  for (const JsonNode& token : tokens->items()) {
    for (const std::string_view option : {"lstrip", "rstrip", "single_word"}) {
      if (token.flag(option, false)) throw lacks_option(token[option]);
    }
  }
}

}  // namespace

Scheme scheme_of(const Tokenizer& tokenizer) {
  if (tokenizer.model() != TokenizerModel::bpe) throw Error("model: only BPE is exported to GGUF");
  const tokenization::JsonTree file(tokenizer.json());
  refuse_options_of_added_tokens(file.root());
  const Components components(file.root());
  const bool is_byte_level =
      !components.splitters.empty() && has_type(components.splitters.back(), "ByteLevel");
  return is_byte_level ? byte_level_scheme(components) : byte_fallback_scheme(components, tokenizer);
}

}  // namespace graft::gguf
