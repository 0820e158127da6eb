#include "models/train/conversation.h"

#include <algorithm>
#include <utility>

namespace graft {

Conversation::Conversation(TextGenerator generator, const std::optional<std::string>& system)
    : generator_(std::move(generator)) {
  generator_.require_chat_template();
  if (system) messages_.push_back({.role = "system", .content = *system});
}

std::vector<int32_t> Conversation::fit_to_window(std::vector<ChatMessage>& chat, const ChatOptions& options,
                                                 int64_t answer_tokens) const {
  std::vector<int32_t> prompt = generator_.encode_messages(chat, options);
  const std::optional<int64_t> window = generator_.generator_.window();
  if (!window) return prompt;
  const int64_t room_to_answer = std::min(answer_tokens, *window / 4);
  if (std::ssize(prompt) + room_to_answer <= *window) return prompt;

  // What is left must be read anew. With half of the window free, that is not needed again at the next turn.
  constexpr int64_t exchange = 2;  // A turn of the user, and its answer.
  const int64_t oldest = chat.front().role == "system" ? 1 : 0;
  while (std::ssize(prompt) > *window / 2 && std::ssize(chat) > oldest + exchange) {
    chat.erase(chat.begin() + oldest, chat.begin() + oldest + exchange);
    prompt = generator_.encode_messages(chat, options);
  }
  generator_.require_room(prompt);
  return prompt;
}

GeneratedText Conversation::say(std::string_view words, const TextOptions& options) {
  GenerateOptions sampling = generator_.sampling_for(options, TextGenerator::Turn::next);
  sampling.reuse_memory = answers_ > 0;
  sampling.seed += answers_;  // The same noise in each answer would favour the same words.

  std::vector<ChatMessage> chat = messages_;
  chat.push_back({.role = "user", .content = std::string(words)});
  const std::vector<int32_t> prompt = fit_to_window(chat, options.chat, sampling.tokens);
  GeneratedText answer = generator_.write(prompt, sampling, options, TextGenerator::Turn::next);

  chat.push_back({.role = "assistant", .content = answer.text});
  messages_ = std::move(chat);
  ++answers_;
  return answer;
}

}  // namespace graft
