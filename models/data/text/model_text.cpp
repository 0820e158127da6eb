#include "models/data/text/model_text.h"

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/data/text/tokenizer_settings.h"

namespace graft {
namespace {

ChatFiles chat_files_of(const std::map<std::string, std::string>& files, const std::string& name) {
  const auto contents = [&](const std::string& file) { return files.contains(file) ? files.at(file) : ""; };
  return {.tokenizer_config = contents("tokenizer_config.json"),
          .chat_template = contents("chat_template.jinja"),
          .special_tokens_map = contents("special_tokens_map.json"),
          .folder = name};
}

}  // namespace

bool has_tokenizer(const std::map<std::string, std::string>& files) {
  return files.contains("tokenizer.json");
}

Tokenizer tokenizer_of(const std::map<std::string, std::string>& files, const std::string& name) {
  if (!has_tokenizer(files)) throw file_error(name, "has no tokenizer.json");
  return Tokenizer::from_json(configured_tokenizer(files, name), name + "/tokenizer.json");
}

std::optional<ChatTemplate> chat_template_of(const std::map<std::string, std::string>& files,
                                             const std::string& name) {
  return ChatTemplate::from_files(chat_files_of(files, name));
}

std::optional<int32_t> end_mark_of(const std::map<std::string, std::string>& files, const std::string& name,
                                   const Tokenizer& tokenizer) {
  const SpecialTokens named = read_special_tokens(chat_files_of(files, name));
  if (named.contains("eos_token")) return tokenizer.id(named.at("eos_token"));

  // GPT-2 names it only here.
  if (!files.contains("config.json")) return std::nullopt;
  Settings config = read_json_object(files.at("config.json"), name + "/config.json");
  const std::optional<int32_t> id = parse_number<int32_t>(config["eos_token_id"]);
  return id && *id >= 0 && *id < tokenizer.size() ? id : std::nullopt;
}

bool spells_end_mark(const Tokenizer& tokenizer, std::string_view words, std::optional<int32_t> end_mark) {
  if (!end_mark || tokenizer.kind(*end_mark) != TokenKind::special) return false;
  return words.find(tokenizer.token(*end_mark)) != std::string_view::npos;
}

std::vector<int32_t> encode_open_text(const Tokenizer& tokenizer, std::string_view words,
                                      std::optional<int32_t> end_mark) {
  std::vector<int32_t> ids = tokenizer.encode(words);
  // Alone, the same token may be the mark that starts a text. One that is not special was in the words.
  const bool is_closed = ids.size() > 1 && ids.back() == end_mark;
  if (is_closed && tokenizer.kind(ids.back()) == TokenKind::special) ids.pop_back();
  return ids;
}

}  // namespace graft
