#include "models/data/chat/chat_message.h"

#include <optional>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "models/data/jinja/printing.h"
#include "models/data/jinja/read_json.h"

namespace graft {
namespace {

// Null unless the value is an object with a string under this key.
const std::string* string_member(const jinja::Value& object, std::string_view key) {
  if (object.mapping() == nullptr) return nullptr;
  const jinja::Value* member = jinja::find_entry(object.as_entries(), key);
  return member != nullptr && member->string() != nullptr ? &member->string()->bytes() : nullptr;
}

// A string, or parts such as [{"type": "text", "text": "Hi"}], which most templates would misprint or drop.
std::optional<std::string> plain_content(const jinja::Value& content) {
  if (content.string() != nullptr) return content.string()->bytes();
  if (content.sequence() == nullptr || !content.is_true()) return std::nullopt;
  std::string joined;
  for (const jinja::Value& part : content.sequence()->items) {
    const std::string* type = string_member(part, "type");
    const std::string* words = string_member(part, "text");
    if (type == nullptr || *type != "text" || words == nullptr) return std::nullopt;
    joined += *words;
  }
  return joined;
}

// Templates print a missing or odd content as "None" or as nothing, and a model would learn that.
void check_content(const jinja::Entries& keys, std::string_view role, size_t number) {
  const jinja::Value* content = jinja::find_entry(keys, "content");
  if (content == nullptr || content->is_none()) {
    const jinja::Value* calls = jinja::find_entry(keys, "tool_calls");
    if (calls == nullptr || !calls->is_true()) throw Error(text("message ", number, " has no \"content\""));
    return;
  }
  const bool is_result = role == "tool" || role == "ipython";
  if (!is_result && content->string() == nullptr && content->sequence() == nullptr)
    throw Error(
        text("the \"content\" of message ", number, " must be a string, not ", content->description()));
}

ChatMessage message_from(const jinja::Value& object, size_t number) {
  if (object.mapping() == nullptr)
    throw Error(text("message ", number, " must be an object with \"role\" and \"content\""));
  const std::string* role = string_member(object, "role");
  if (role == nullptr) throw Error(text("message ", number, " has no \"role\" that is a string"));
  check_content(object.as_entries(), *role, number);

  ChatMessage message = {.role = *role};
  jinja::Entries others;
  for (const auto& [key, value] : object.as_entries()) {
    const std::string& name = key.as_string().bytes();
    if (name == "content") {
      std::optional<std::string> content = plain_content(value);
      if (!content) others.emplace_back(key, value);
      message.content = std::move(content).value_or("");
    } else if (name != "role" && !value.is_none()) {  // Tables give each message all keys, most of them null.
      others.emplace_back(key, value);
    }
  }
  if (!others.empty()) message.other_keys = jinja::to_json(std::move(others)).bytes();
  return message;
}

}  // namespace

std::vector<ChatMessage> parse_messages(std::string_view json) {
  const jinja::Value list = jinja::read_json(json, "the list of messages");
  if (list.sequence() == nullptr) throw Error(text("the messages must be a list, not ", list.description()));
  std::vector<ChatMessage> messages;
  for (const jinja::Value& object : list.sequence()->items)
    messages.push_back(message_from(object, messages.size() + 1));
  return messages;
}

}  // namespace graft
