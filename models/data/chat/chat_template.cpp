#include "models/data/chat/chat_template.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "framework/io/file_error.h"
#include "models/data/chat/assistant_turns.h"
#include "models/data/chat/chat_files.h"
#include "models/data/chat/template_inputs.h"
#include "models/data/jinja/budget.h"
#include "models/data/jinja/interpreter.h"
#include "models/data/jinja/parse.h"

namespace graft {
namespace {

// An editor's byte-order mark would otherwise open every chat.
std::string without_byte_order_mark(std::string source) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  if (source.starts_with(mark)) source.erase(0, mark.size());
  return source;
}

std::string token_named(const SpecialTokens& tokens, const std::string& name) {
  return tokens.contains(name) ? tokens.at(name) : "";
}

RenderedChat with_template_ranges(const jinja::TracedText& traced) {
  RenderedChat chat = {.text = traced.bytes()};
  std::vector<TextRange>& ranges = chat.from_template;
  for (const jinja::Run& run : traced.runs()) {
    if (run.origin.source != jinja::the_template) continue;
    if (ranges.empty() || ranges.back().end != run.begin) ranges.push_back({.begin = run.begin});
    ranges.back().end = run.end;
  }
  return chat;
}

}  // namespace

struct ChatTemplate::State {
  State(const chat::TemplateSources& sources, const SpecialTokens& special_tokens)
      : source(without_byte_order_mark(sources.usual.source)),
        tokens(special_tokens),
        bos_token(token_named(tokens, "bos_token")),
        eos_token(token_named(tokens, "eos_token")),
        usual(jinja::parse(source, sources.usual.name)) {
    if (sources.with_tools) with_tools = jinja::parse(sources.with_tools->source, sources.with_tools->name);
    try {
      usual_marks = marks_in_sample({});
    } catch (const Error&) {
      // The template may still give prompts, or work with other options. `render` tries again, and reports.
      usual_marks = std::nullopt;
    }
  }

  const jinja::Program& program_for(const ChatOptions& options) const {
    return with_tools && !options.tools.empty() && options.tools != "null" ? *with_tools : usual;
  }

  jinja::TracedText trace(std::span<const ChatMessage> messages, const ChatOptions& options,
                          chat::Prompt prompt) const {
    return jinja::run(program_for(options), chat::template_inputs(messages, tokens, options, prompt));
  }

  chat::TurnMarks marks_in_sample(const ChatOptions& options) const {
    const std::vector<ChatMessage> sample = chat::sample_chat();
    try {
      const jinja::TracedText whole = trace(sample, options, chat::Prompt::omitted);
      const jinja::TracedText prompt = trace(std::span(sample).first(1), options, chat::Prompt::added);
      return chat::find_marks(whole, prompt, eos_token);
    } catch (const Error& error) {
      if (program_for(options).has_generation_blocks) return {.eos_token = eos_token};
      jinja::fail("in a sample of two questions and answers, ", error.what());
    }
  }

  std::vector<TextRange> ranges_to_learn(const jinja::TracedText& traced,
                                         std::span<const ChatMessage> messages,
                                         const ChatOptions& options) const {
    const jinja::Program& program = program_for(options);
    const auto is_answer = [](const ChatMessage& message) { return message.role == "assistant"; };
    if (!program.has_generation_blocks && std::none_of(messages.begin(), messages.end(), is_answer))
      return {};
    try {
      // A variable such as enable_thinking changes the header.
      const bool is_usual = usual_marks && &program == &usual && options.variables.empty();
      const chat::TurnMarks marks = is_usual ? *usual_marks : marks_in_sample(options);
      if (program.has_generation_blocks) return chat::ranges_of_generation_blocks(traced, marks);
      return chat::ranges_of_turns(traced, messages, marks);
    } catch (const jinja::Fault& fault) {
      throw file_error(
          program.name, "cannot tell what the assistant is to learn: ", fault.what(),
          ". To say so in the template, put it between {% generation %} and {% endgeneration %}");
    }
  }

  std::string source;
  SpecialTokens tokens;
  std::string bos_token;
  std::string eos_token;
  jinja::Program usual;
  std::optional<jinja::Program> with_tools;
  std::optional<chat::TurnMarks> usual_marks;
};

ChatTemplate::ChatTemplate(std::shared_ptr<const State> state) : state_(std::move(state)) {}

ChatTemplate::ChatTemplate(std::string source, const SpecialTokens& tokens, const std::string& name)
    : ChatTemplate(std::make_shared<const State>(
          chat::TemplateSources{.usual = {.source = std::move(source), .name = name}}, tokens)) {}

std::optional<ChatTemplate> ChatTemplate::from_files(const ChatFiles& files) {
  const std::optional<chat::TemplateSources> sources = chat::find_templates(files);
  if (!sources) return std::nullopt;
  return ChatTemplate(std::make_shared<const State>(*sources, read_special_tokens(files)));
}

const std::string& ChatTemplate::source() const { return state_->source; }
const std::string& ChatTemplate::bos_token() const { return state_->bos_token; }
const std::string& ChatTemplate::eos_token() const { return state_->eos_token; }

RenderedChat ChatTemplate::render(std::span<const ChatMessage> messages, const ChatOptions& options) const {
  const jinja::TracedText traced = state_->trace(messages, options, chat::Prompt::omitted);
  RenderedChat rendered = with_template_ranges(traced);
  rendered.to_learn = state_->ranges_to_learn(traced, messages, options);
  return rendered;
}

std::string ChatTemplate::render_text(std::span<const ChatMessage> messages,
                                      const ChatOptions& options) const {
  return state_->trace(messages, options, chat::Prompt::omitted).bytes();
}

RenderedChat ChatTemplate::render_prompt(std::span<const ChatMessage> messages,
                                         const ChatOptions& options) const {
  return with_template_ranges(state_->trace(messages, options, chat::Prompt::added));
}

EncodedChat encode_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template,
                        std::span<const ChatMessage> messages, const ChatOptions& options) {
  const RenderedChat rendered = chat_template.render(messages, options);
  return tokenizer.encode_chat(rendered.text, rendered.from_template, rendered.to_learn);
}

std::vector<int32_t> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template,
                                   std::span<const ChatMessage> messages, const ChatOptions& options) {
  const RenderedChat rendered = chat_template.render_prompt(messages, options);
  return tokenizer.encode_chat(rendered.text, rendered.from_template).ids;
}

}  // namespace graft
