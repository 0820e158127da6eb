#include "tests/interop/chat_side.h"

#include <cstdio>
#include <fstream>
#include <optional>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/io/json.h"
#include "models/data/chat/chat_template.h"

namespace graft::test {
namespace {

// As JSON.
std::string parts_to_learn(const RenderedChat& chat) {
  std::vector<std::string> parts;
  for (const auto [begin, end] : chat.to_learn) parts.push_back(chat.text.substr(begin, end - begin));
  return json_list(parts);
}

// Adds to the answer step by step, so that a refusal to learn leaves the text in it.
void render_chat(Settings request, const std::optional<Tokenizer>& tokenizer, JsonObject& answer) {
  const ChatTemplate chat_template =
      ChatTemplate::from_files({.tokenizer_config = request["config"], .chat_template = request["source"]})
          .value();
  const std::vector<ChatMessage> messages = parse_messages(request["messages"]);
  const ChatOptions options = {
      .tools = request["tools"], .variables = request["variables"], .now = std::stoll(request["now"])};
  if (request["prompt"] == "true") {
    answer.emplace_back("text", chat_template.render_prompt(messages, options).text);
    if (tokenizer)
      answer.emplace_back("ids", join(encode_prompt(*tokenizer, chat_template, messages, options), " "));
    return;
  }
  answer.emplace_back("text", chat_template.render_text(messages, options));
  answer.emplace_back("learnt", parts_to_learn(chat_template.render(messages, options)));
  if (!tokenizer) return;
  const EncodedChat encoded = encode_chat(*tokenizer, chat_template, messages, options);
  answer.emplace_back("ids", join(encoded.ids, " "));
  answer.emplace_back("marked",
                      join(encoded.marked, " ", [](bool is_marked) { return is_marked ? "1" : "0"; }));
}

}  // namespace

void render_chats(const std::string& path) {
  std::ifstream requests(path);
  std::optional<Tokenizer> tokenizer;
  for (std::string line; std::getline(requests, line);) {
    // Templates print the keys of tools in their order, which this reader keeps.
    Settings request;
    for (const auto& [key, member] : read_json_line(line)) request[key] = member.text;
    if (request.contains("tokenizer") && !tokenizer)
      tokenizer = Tokenizer::from_file(request.at("tokenizer"));
    JsonObject answer;
    try {
      render_chat(request, tokenizer, answer);
    } catch (const Error& error) {
      answer.emplace_back("error", std::string(error.what()));
    }
    std::puts(json_text(answer).c_str());
  }
}

}  // namespace graft::test
