#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/train/text_generator.h"

namespace graft {

/// A chat that goes on turn by turn. The model reads only what is new, so its weights must not change
/// meanwhile. When the chat outgrows the model's window, the oldest turns are forgotten.
class Conversation {
 public:
  /// Throws if the model has no chat template. Without a system message, the template's own applies.
  explicit Conversation(TextGenerator generator, const std::optional<std::string>& system = {});

  /// Adds a turn of the user and the model's answer to it. If it throws, as for a turn that alone is longer
  /// than the window, the chat is as it was.
  GeneratedText say(std::string_view words, const TextOptions& options = {});

  /// Those that it has not forgotten.
  const std::vector<ChatMessage>& messages() const { return messages_; }

 private:
  /// Drops the oldest turns if the answer would have too little room, and encodes the rest.
  std::vector<int32_t> fit_to_window(std::vector<ChatMessage>& chat, const ChatOptions& options,
                                     int64_t answer_tokens) const;

  TextGenerator generator_;
  std::vector<ChatMessage> messages_;
  uint64_t answers_ = 0;
};

}  // namespace graft
