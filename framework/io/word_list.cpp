#include "framework/io/word_list.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/base/text.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"

namespace graft {
namespace {

using TokenIds = std::map<std::string, int64_t>;

// A token that is listed twice has its last line's number, as in transformers.
TokenIds ids_of_lines(std::string_view lines) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (lines.starts_with(byte_order_mark)) lines.remove_prefix(byte_order_mark.size());
  TokenIds ids;
  for (int64_t id = 0; !lines.empty(); ++id) {
    std::string_view token = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(token.size() + 1, lines.size()));
    if (token.ends_with('\r')) token.remove_suffix(1);
    ids[std::string(token)] = id;
  }
  return ids;
}

// Such a folder's files, of which any but vocab.txt may be absent.
class WordListFolder {
 public:
  WordListFolder(const FolderTexts& files, const std::string& folder) : files_(files), folder_(folder) {
    config_ = keys_of("tokenizer_config.json");
    config_.merge(keys_of("special_tokens_map.json"));
  }

  bool is_for_word_piece() const {
    Settings model = keys_of(config_file);
    const std::string name = setting("tokenizer_class", model["tokenizer_class"]);
    if (name.empty()) return model["model_type"].ends_with("bert");
    return name.starts_with("BertTokenizer") || name.starts_with("DistilBertTokenizer");
  }

  std::string tokenizer_json() const {
    const TokenIds ids = ids_of_lines(files_.at(word_list_file));
    return json_file_text(
        {{"version", R"("1.0")"},
         {"added_tokens", added_tokens(ids)},
         {"normalizer", normalizer()},
         {"pre_tokenizer", json_text({{"type", "BertPreTokenizer"}})},
         {"model", model(ids)},
         {"post_processor", post_processor(ids)},
         {"decoder", json_text({{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}})}});
  }

 private:
  Settings keys_of(const std::string& file) const {
    return files_.contains(file) ? read_json_object(files_.at(file), text(folder_, '/', file)) : Settings{};
  }

  std::string setting(const std::string& key, const std::string& usual) const {
    return config_.contains(key) ? config_.at(key) : usual;
  }

  // A special token is a string, or an object with that as its content.
  std::string special_token(const std::string& key, const std::string& usual) const {
    const std::string written = setting(key, usual);
    return written.starts_with("{\"") ? read_json_object(written, folder_)["content"] : written;
  }

  int64_t id_of(const TokenIds& ids, const std::string& token) const {
    if (!ids.contains(token))
      throw file_error(text(folder_, '/', word_list_file), "lacks ", in_quotes(token));
    return ids.at(token);
  }

  static std::string added_token(int64_t id, const std::string& content, bool is_special) {
    return json_text({{"id", id},
                      {"content", content},
                      {"single_word", false},
                      {"lstrip", false},
                      {"rstrip", false},
                      {"normalized", !is_special},
                      {"special", is_special}});
  }

  std::string added_tokens(const TokenIds& ids) const {
    std::map<int64_t, std::string> by_id;
    for (const auto& [content, written_id] : keys_of("added_tokens.json")) {
      const int64_t id = parse_number<int64_t>(written_id).value_or(-1);
      by_id[id] = added_token(id, content, /*is_special=*/false);
    }
    const Settings usual{{"unk_token", "[UNK]"},
                         {"sep_token", "[SEP]"},
                         {"pad_token", "[PAD]"},
                         {"cls_token", "[CLS]"},
                         {"mask_token", "[MASK]"}};
    for (const auto& [key, usual_token] : usual) {
      const std::string token = special_token(key, usual_token);
      if (ids.contains(token)) by_id[ids.at(token)] = added_token(ids.at(token), token, /*is_special=*/true);
    }
    // Newer folders describe each token in full.
    for (const auto& [written_id, token] :
         read_json_members(setting("added_tokens_decoder", "{}"), folder_)) {
      JsonMembers members = read_json_members(token, folder_);
      const int64_t id = parse_number<int64_t>(written_id).value_or(-1);
      members["id"] = text(id);
      by_id[id] = json_file_text(members);
    }
    return text('[', join(by_id, ",", [](const auto& token) { return token.second; }), ']');
  }

  std::string normalizer() const {
    const auto flag = [&](const std::string& key, const std::string& usual) {
      const std::string written = setting(key, usual);
      if (written == usual || written == "true" || written == "false") return written;
      throw file_error(folder_ + "/tokenizer_config.json", key, " must be true or false, not ",
                       in_quotes(written));
    };
    return json_file_text({{"type", R"("BertNormalizer")"},
                           {"clean_text", "true"},
                           {"handle_chinese_chars", flag("tokenize_chinese_chars", "true")},
                           {"strip_accents", flag("strip_accents", "null")},
                           {"lowercase", flag("do_lower_case", "true")}});
  }

  std::string model(const TokenIds& ids) const {
    JsonMembers members = json_members({{"type", "WordPiece"},
                                        {"unk_token", special_token("unk_token", "[UNK]")},
                                        {"continuing_subword_prefix", "##"},
                                        {"max_input_chars_per_word", int64_t{100}}});
    members["vocab"] = json_file_text(json_members(JsonObject(ids.begin(), ids.end())));
    return json_file_text(members);
  }

  std::string post_processor(const TokenIds& ids) const {
    const auto token_and_id = [&](const std::string& key, const std::string& usual) {
      const std::string token = special_token(key, usual);
      return text('[', json_members({{key, token}}).at(key), ',', id_of(ids, token), ']');
    };
    return json_file_text({{"type", R"("BertProcessing")"},
                           {"cls", token_and_id("cls_token", "[CLS]")},
                           {"sep", token_and_id("sep_token", "[SEP]")}});
  }

  const FolderTexts& files_;
  const std::string& folder_;
  Settings config_;
};

}  // namespace

std::optional<std::string> tokenizer_from_word_list(const FolderTexts& files, const std::string& folder) {
  const WordListFolder word_list(files, folder);
  if (!word_list.is_for_word_piece()) return std::nullopt;
  return word_list.tokenizer_json();
}

}  // namespace graft
