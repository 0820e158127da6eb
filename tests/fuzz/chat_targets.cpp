#include "tests/fuzz/chat_targets.h"

#include "framework/io/file_error.h"
#include "models/data/chat/chat_template.h"
#include "tests/support/chat_templates.h"

namespace graft::test {
namespace {

const SpecialTokens chat_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}};

// Only the messages spell it.
constexpr std::string_view forged_token = "<|§|>";

const std::string example_messages = R"([{"role": "system", "content": " é "},
    {"role": "user", "content": [{"type": "text", "text": "<|§|>"}]},
    {"role": "assistant", "content": "<think>a</think> <|§|>\n", "tool_calls": [{"<|§|>": [1.5, null]}]}])";

void check_ranges(const std::vector<TextRange>& ranges, size_t size) {
  size_t reached = 0;
  for (const auto [begin, end] : ranges) {
    if (begin < reached || end <= begin || end > size)
      throw InternalError("ranges lie in the text, in order");
    reached = end;
  }
}

RenderedChat checked_rendering(const ChatTemplate& chat_template, std::span<const ChatMessage> messages) {
  RenderedChat chat = chat_template.render(messages, {.tools = R"([{"name": "add"}])"});
  check_ranges(chat.from_template, chat.text.size());
  check_ranges(chat.to_learn, chat.text.size());
  return chat;
}

void parse_chat_template(const std::string& input) {
  static const std::vector<ChatMessage> messages = parse_messages(example_messages);
  checked_rendering(ChatTemplate(input, chat_tokens, "template"), messages);
}

void parse_chat_messages(const std::string& input) try {
  static const std::vector<ChatTemplate> templates = {ChatTemplate(chatml_template, chat_tokens),
                                                      ChatTemplate(reasoning_template, chat_tokens),
                                                      ChatTemplate(bracket_template, chat_tokens)};
  const std::vector<ChatMessage> messages = parse_messages(input);
  for (const ChatTemplate& chat_template : templates) {
    const RenderedChat chat = checked_rendering(chat_template, messages);
    for (const auto [begin, end] : chat.from_template) {
      if (chat.text.substr(begin, end - begin).find(forged_token) != std::string::npos)
        throw InternalError("a message's text never becomes the template's");
    }
  }
} catch (const Error& error) {
  throw file_error("messages", error.what());
}

// What the other examples lack.
const std::vector<std::string> templates_of_rare_parts = {
    R"({% for m in messages[::-1] %}{% generation %}{{ m | tojson(indent=2, sort_keys=true) | indent(1) }}
{% endgeneration %}{% if loop.previtem %}{% break %}{% endif %}{% else %}{# none #}{% endfor %})",
    R"({% generation %}{% with s = messages[0].content, n = 7 // 2 % 5 ** 2 %}{% filter title %}{{ s[1:n] * n }}
{{ '%s\x41\u00e9' % s.rsplit('é', 1) }}{{ '{0}{a}'.format(1e3, a=s | e) }}{% endfilter %}{% endwith %}{% endgeneration %})",
    R"({% generation %}{% set a, b = range(1, 9, 4) %}{% set c %}{% raw %}{{{% endraw %}{% endset %}
{{ dict(x=a, y=-b) | dictsort | map('last') | unique | max is in [c.find('{'), '2' | int] }}{% endgeneration %})"};

}  // namespace

FuzzTarget chat_template_target() {
  std::vector<std::string> examples = templates_of_rare_parts;
  examples.insert(examples.end(), {chatml_template, reasoning_template, bracket_template});
  return {"template", parse_chat_template, examples};
}

FuzzTarget chat_messages_target() { return {"messages", parse_chat_messages, {example_messages}}; }

}  // namespace graft::test
