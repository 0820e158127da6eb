#include "models/train/generation_config.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/data/text/model_text.h"

namespace graft {
namespace {

/// One of a model's JSON files. One that it lacks has no keys.
class GenerationFile {
 public:
  GenerationFile(const std::map<std::string, std::string>& files, const std::string& file,
                 const std::string& model)
      : place_(text(model, ": ", file)) {
    if (files.contains(file)) keys_ = read_json_object(files.at(file), place_);
  }

  bool is_true(const std::string& key) const { return keys_.contains(key) && keys_.at(key) == "true"; }

  template <class Number>
  Number number(const std::string& key, Number otherwise) const {
    return keys_.contains(key) ? parsed<Number>(key, keys_.at(key)) : otherwise;
  }

  /// From 2, or from [2,7].
  std::vector<int32_t> ids(const std::string& key) const {
    if (!keys_.contains(key)) return {};
    std::string_view rest = keys_.at(key);
    if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
    std::vector<int32_t> ids;
    while (!rest.empty()) {
      const std::string_view id = rest.substr(0, rest.find(','));
      ids.push_back(parsed<int32_t>(key, id));
      rest.remove_prefix(std::min(id.size() + 1, rest.size()));
    }
    return ids;
  }

 private:
  template <class Number>
  Number parsed(const std::string& key, std::string_view written) const {
    if (const std::optional<Number> number = parse_number<Number>(written)) return *number;
    throw file_error(place_, key, " cannot be ", in_quotes(keys_.at(key)));
  }

  std::string place_;
  Settings keys_;
};

// The special token with which the template closes an assistant's turn. The files of a base model that was
// given a template often name only the end of a text.
std::optional<int32_t> end_of_turn(const Tokenizer& tokenizer, const ChatTemplate& chat_template) {
  const std::vector<ChatMessage> chat{{.role = "user", .content = "Hi"},
                                      {.role = "assistant", .content = "Hi"}};
  EncodedChat encoded;
  try {
    encoded = encode_chat(tokenizer, chat_template, chat);
  } catch (const Error&) {
    return std::nullopt;  // A template that turns this chat down may still take the user's.
  }
  for (size_t i = encoded.ids.size(); i-- > 0;) {
    if (!encoded.marked[i]) continue;
    if (tokenizer.kind(encoded.ids[i]) == TokenKind::special) return encoded.ids[i];
    break;
  }
  return std::nullopt;
}

}  // namespace

GenerationConfig read_generation_config(const std::map<std::string, std::string>& files,
                                        const std::string& name) {
  const GenerationFile model(files, "config.json", name);
  const GenerationFile generation(files, "generation_config.json", name);

  GenerationConfig config{.samples = generation.is_true("do_sample")};
  GenerateOptions& options = config.options;
  for (const GenerationFile* file : {&model, &generation}) {
    for (const int32_t id : file->ids("eos_token_id")) options.end_marks.push_back(id);
    for (const int32_t id : file->ids("bos_token_id")) config.start_mark = id;
  }
  options.repetition_penalty = generation.number("repetition_penalty", options.repetition_penalty);
  if (config.samples) {
    options.temperature = generation.number("temperature", options.temperature);
    options.top_k = generation.number("top_k", options.top_k);
    options.top_p = generation.number("top_p", options.top_p);
  }
  return config;
}

std::vector<int32_t> end_marks_of(const std::map<std::string, std::string>& files, const std::string& name,
                                  const Tokenizer& tokenizer,
                                  const std::optional<ChatTemplate>& chat_template) {
  std::vector<int32_t> marks;
  const auto add = [&](std::optional<int32_t> mark) {
    if (mark) marks.push_back(*mark);
  };
  add(end_mark_of(files, name, tokenizer));
  if (chat_template) add(end_of_turn(tokenizer, *chat_template));
  const GenerationConfig config = read_generation_config(files, name);
  for (const int32_t mark : config.options.end_marks) add(mark);
  return marks;
}

}  // namespace graft
