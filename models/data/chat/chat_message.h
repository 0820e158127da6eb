#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// One turn of a chat.
struct ChatMessage {
  std::string role;  ///< "system", "user", "assistant", "tool", or any other that the template knows.
  std::string content;
  /// Empty, or a JSON object with further keys, such as {"tool_calls": [...]}. A content that is no string,
  /// such as null or a list of parts, goes here too, and stands in for an empty `content`.
  std::string other_keys;

  bool operator==(const ChatMessage&) const = default;
};

/// Reads a JSON list such as [{"role": "user", "content": "Hi"}]. A content that is a list of text parts
/// becomes one string, and other keys that are null are dropped. An error names the message by its number,
/// and leaves it to the caller to name the file.
std::vector<ChatMessage> parse_messages(std::string_view json);

}  // namespace graft
