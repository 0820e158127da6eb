#include "models/export/gguf/vocabulary.h"

#include <string>
#include <string_view>
#include <vector>

#include "framework/io/file_error.h"

namespace graft::gguf {
namespace {

// Many models have more outputs than tokens.
TokenKind kind_of_output(const Tokenizer& tokenizer, int32_t id) {
  return id < tokenizer.size() ? tokenizer.kind(id) : TokenKind::unused;
}

// llama.cpp's `llama_token_type`.
int32_t type_code_of(TokenKind kind) {
  switch (kind) {  // clang-format off
    case TokenKind::normal: return 1;
    case TokenKind::unknown: return 2;
    case TokenKind::special: return 3;
    case TokenKind::added: return 4;
    case TokenKind::unused: return 5;
    case TokenKind::byte: return 6;
  }  // clang-format on
  return 0;
}

// llama.cpp aborts unless all spellings differ, and it reads each only up to a zero byte.
std::string spelling_of_output(const Tokenizer& tokenizer, int32_t id) {
  if (kind_of_output(tokenizer, id) == TokenKind::unused) {
    std::string filler = text("[PAD", id, ']');
    while (tokenizer.id(filler)) filler += '_';
    return filler;
  }
  const std::string_view token = tokenizer.token(id);
  if (token.size() > 1 && token.find('\0') != std::string_view::npos)
    throw Error(text("model.vocab: llama.cpp cannot read the zero byte in token ", id));
  return std::string(token);
}

std::vector<std::string> merge_lines(const Tokenizer& tokenizer) {
  std::vector<std::string> lines;
  for (const auto& [left, right] : tokenizer.merges())
    lines.push_back(text(tokenizer.token(left), ' ', tokenizer.token(right)));
  return lines;
}

bool is_two_tokens(const Tokenizer& tokenizer, std::string_view token) {
  for (size_t cut = 1; cut < token.size(); ++cut) {
    if (tokenizer.id(token.substr(0, cut)) && tokenizer.id(token.substr(cut))) return true;
  }
  return false;
}

// With byte fallback, llama.cpp has no list of merges. It joins the two neighbours that spell the token of
// the highest score. So the earlier the merge that makes a token, the higher its score.
std::vector<float> scores_from_merges(const Tokenizer& tokenizer, int64_t outputs) {
  constexpr float not_merged = 0;
  std::vector<float> scores(outputs, not_merged);
  float score = -1;
  for (const auto& [left, right] : tokenizer.merges()) {
    const int32_t merged = tokenizer.id(text(tokenizer.token(left), tokenizer.token(right))).value();
    if (scores[merged] == not_merged) scores[merged] = score--;
  }
  for (int32_t id = 0; id < tokenizer.size(); ++id) {
    if (scores[id] != not_merged || tokenizer.kind(id) != TokenKind::normal) continue;
    if (is_two_tokens(tokenizer, tokenizer.token(id)))
      throw Error(text("model.merges: none makes ", in_quotes(tokenizer.token(id)), ", but llama.cpp would"));
  }
  return scores;
}

}  // namespace

GgufMetadata vocabulary_keys(const Tokenizer& tokenizer, const Scheme& scheme, int64_t outputs) {
  if (tokenizer.size() > outputs)
    throw Error(text("has ", tokenizer.size(), " tokens, but the model has only ", outputs));
  std::vector<std::string> tokens;
  std::vector<int32_t> types;
  for (int32_t id = 0; id < outputs; ++id) {
    tokens.push_back(spelling_of_output(tokenizer, id));
    types.push_back(type_code_of(kind_of_output(tokenizer, id)));
  }

  GgufMetadata keys;
  keys.emplace_back("tokenizer.ggml.model", std::string(scheme.is_byte_level ? "gpt2" : "llama"));
  keys.emplace_back("tokenizer.ggml.pre", scheme.is_byte_level ? scheme.pre_tokenizer : "default");
  keys.emplace_back("tokenizer.ggml.tokens", std::move(tokens));
  keys.emplace_back("tokenizer.ggml.token_type", std::move(types));
  if (scheme.is_byte_level) {
    keys.emplace_back("tokenizer.ggml.merges", merge_lines(tokenizer));
  } else {
    keys.emplace_back("tokenizer.ggml.scores", scores_from_merges(tokenizer, outputs));
  }
  return keys;
}

}  // namespace graft::gguf
