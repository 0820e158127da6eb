#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framework/base/copied_on_move.h"
#include "models/data/chat/chat_message.h"
#include "models/data/tokenizer/tokenizer.h"

// A chat as the text and the tokens that a model was trained on. See docs/tokenizers.md.

namespace graft {

/// The contents of a model's files. One that the model lacks is empty.
struct ChatFiles {
  std::string tokenizer_config;  ///< tokenizer_config.json
  std::string chat_template;     ///< chat_template.jinja, which wins over a template in tokenizer_config.json
  std::string special_tokens_map;  ///< special_tokens_map.json
  std::string folder;              ///< Where they came from, for errors to name.
};

/// Such as {"eos_token", "<|im_end|>"}.
using SpecialTokens = std::map<std::string, std::string>;

/// The tokens that the files name, whether or not they hold a template.
SpecialTokens read_special_tokens(const ChatFiles& files);

/// What a template sees beside the messages and the special tokens.
struct ChatOptions {
  std::string tools;      ///< Empty, or a JSON list of the tools that the assistant may call.
  std::string variables;  ///< Empty, or a JSON object such as {"enable_thinking": false}.
  /// The time for `strftime_now`, in seconds since 1970 (UTC). The clock is never read, so that a chat has
  /// the same tokens on any day: without a time, a template takes its own date, or else 1 January 2025.
  std::optional<int64_t> now;
};

/// In each list, the ranges are in order and do not overlap.
struct RenderedChat {
  std::string text;
  /// What the template wrote itself. Only there does the spelling of a special token stand for the token.
  std::vector<TextRange> from_template;
  /// For each of the assistant's turns: what the model would have generated, up to and with its end mark.
  std::vector<TextRange> to_learn;
};

/// A model's Jinja template for chats. Never changes. Copies are cheap, and any number of threads may use one
/// at once.
///
/// Errors name the template's file and line, also those by which a template turns a chat down.
class ChatTemplate {
 public:
  /// Throws if the template is malformed or has a tag that Graft lacks. Errors call it `name`.
  explicit ChatTemplate(std::string source, const SpecialTokens& tokens = {},
                        const std::string& name = "chat template");

  /// Nothing if the files hold no template. Of several named ones, "default" is used, and "tool_use" for a
  /// chat with tools.
  static std::optional<ChatTemplate> from_files(const ChatFiles& files);

  const std::string& source() const;
  /// Empty if the model has none.
  const std::string& bos_token() const;
  const std::string& eos_token() const;

  /// A whole chat, to learn from. Throws if the assistant's turns cannot be told from the rest.
  RenderedChat render(std::span<const ChatMessage> messages, const ChatOptions& options = {}) const;

  /// The text of `render` alone, for which the turns need not be told apart.
  std::string render_text(std::span<const ChatMessage> messages, const ChatOptions& options = {}) const;

  /// The chat and the opening of the assistant's next turn, with nothing to learn.
  RenderedChat render_prompt(std::span<const ChatMessage> messages, const ChatOptions& options = {}) const;

 private:
  struct State;
  explicit ChatTemplate(std::shared_ptr<const State> state);

  CopiedOnMove<std::shared_ptr<const State>> state_;
};

/// The ids of `render`. Those to learn are marked.
EncodedChat encode_chat(const Tokenizer& tokenizer, const ChatTemplate& chat_template,
                        std::span<const ChatMessage> messages, const ChatOptions& options = {});

/// The ids of `render_prompt`, to generate an answer from.
std::vector<int32_t> encode_prompt(const Tokenizer& tokenizer, const ChatTemplate& chat_template,
                                   std::span<const ChatMessage> messages, const ChatOptions& options = {});

}  // namespace graft
