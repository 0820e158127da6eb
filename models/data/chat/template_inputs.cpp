#include "models/data/chat/template_inputs.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "framework/io/file_error.h"
#include "models/data/jinja/read_json.h"

namespace graft::chat {
namespace {

// Some templates spell a special token as '<|' + role + '|>', so these roles count as the template's own
// text.
bool is_usual_role(std::string_view role) {
  constexpr std::array<std::string_view, 6> roles = {"user",      "assistant", "system",
                                                     "developer", "tool",      "ipython"};
  return std::find(roles.begin(), roles.end(), role) != roles.end();
}

jinja::Entries read_object(const std::string& json, const std::string& name, jinja::Origin origin) {
  const jinja::Value object = jinja::read_json(json, name, origin);
  if (object.mapping() == nullptr)
    throw file_error(name, "must be a JSON object, not ", object.description());
  return object.as_entries();
}

// Templates know the assistant's reasoning by different names, and transformers fills in the two usual ones.
void add_names_for_reasoning(jinja::Entries& keys) {
  for (const std::string_view name : {"reasoning_content", "thinking", "reasoning"}) {
    const jinja::Value* found = jinja::find_entry(keys, name);
    if (found == nullptr || found->is_none()) continue;
    const jinja::Value reasoning = *found;
    if (jinja::find_entry(keys, "thinking") == nullptr)
      keys.emplace_back(jinja::string_value("thinking"), reasoning);
    jinja::set_entry(keys, jinja::string_value("reasoning_content"), reasoning);
    return;
  }
}

jinja::Value message_value(const ChatMessage& message, int32_t index) {
  const jinja::Origin origin = {.source = index};
  jinja::Entries keys;
  keys.reserve(2);
  keys.emplace_back(jinja::string_value("role"),
                    jinja::TracedText(message.role, is_usual_role(message.role) ? jinja::Origin() : origin));
  keys.emplace_back(jinja::string_value("content"), jinja::TracedText(message.content, origin));
  if (message.other_keys.empty()) return {std::move(keys), index};

  const std::string name = text("other_keys of message ", index + 1);
  for (const auto& [key, value] : read_object(message.other_keys, name, origin)) {
    const std::string& spelling = key.as_string().bytes();
    if (spelling == "content" && message.content.empty()) {
      keys[1].second = value;
    } else if (spelling == "content" || spelling == "role") {
      throw file_error(name, "has \"", spelling, "\", which the message has already");
    } else {
      keys.emplace_back(key, value);
    }
  }
  add_names_for_reasoning(keys);
  return {std::move(keys), index};
}

jinja::Value tools_value(const std::string& json) {
  if (json.empty()) return jinja::None{};
  jinja::Value tools = jinja::read_json(json, "tools", {.source = jinja::no_message});
  if (tools.sequence() == nullptr && !tools.is_none())
    throw file_error("tools", "must be a JSON list, not ", tools.description());
  return tools;
}

}  // namespace

jinja::Inputs template_inputs(std::span<const ChatMessage> messages, const SpecialTokens& tokens,
                              const ChatOptions& options, Prompt prompt) {
  jinja::Inputs inputs = {.now = options.now, .bytes = options.tools.size() + options.variables.size()};
  const auto add = [&](std::string name, jinja::Value value) {
    inputs.variables.insert_or_assign(std::move(name), std::move(value));
  };
  for (const auto& [name, token] : tokens) add(name, jinja::string_value(token));
  add("documents", jinja::None{});
  if (!options.variables.empty()) {
    for (const auto& [name, value] :
         read_object(options.variables, "variables", {.source = jinja::no_message}))
      add(name.as_string().bytes(), value);
  }

  constexpr size_t bytes_around_message = 64;  // So that empty messages raise the limits too.
  jinja::Values list;
  list.reserve(messages.size());
  for (const ChatMessage& message : messages) {
    list.push_back(message_value(message, static_cast<int32_t>(list.size())));
    inputs.bytes +=
        bytes_around_message + message.role.size() + message.content.size() + message.other_keys.size();
  }
  add("messages", std::move(list));
  add("tools", tools_value(options.tools));
  add("add_generation_prompt", prompt == Prompt::added);
  return inputs;
}

}  // namespace graft::chat
