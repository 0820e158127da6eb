#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/chat/chat_message.h"
#include "models/data/jinja/traced_text.h"
#include "models/data/tokenizer/tokenizer.h"

// Finds what the model is to learn in a rendered chat.
//
//   <|im_start|>assistant\nIt is on its way.<|im_end|>\n
//   |------ header -------||---- content --||end mark|
//   |------------------------ turn --------------------|
//                          |-------- to learn -------|
//
// The interpreter notes which message its loop was at for each byte, which gives the turns. So nothing is
// searched for by its content, and one rendering is enough, even if the template treats earlier turns
// differently. The header and the end mark come from a sample chat, once for each template.

namespace graft::chat {

/// How a template frames the assistant's turns.
struct TurnMarks {
  /// What a turn may open with before the model takes over, the best first. Mistral's have nothing.
  std::vector<std::string> headers;
  /// Without white space around it. Empty if nothing else follows the content.
  std::string end_mark;
  std::string eos_token;
};

/// A question, an answer, and another of each.
std::vector<ChatMessage> sample_chat();

/// From the renderings of the whole sample, and of its first message as a prompt. Throws if no turn shows.
TurnMarks find_marks(const jinja::TracedText& whole, const jinja::TracedText& prompt,
                     std::string_view eos_token);

/// A range for each of the assistant's messages that the template rendered. Throws where that is unclear.
std::vector<TextRange> ranges_of_turns(const jinja::TracedText& chat, std::span<const ChatMessage> messages,
                                       const TurnMarks& marks);

/// For a template with `generation` blocks, which say themselves what is learnt. Some take in the header or
/// the line break after the end mark, or leave out the end mark, and that is put right.
std::vector<TextRange> ranges_of_generation_blocks(const jinja::TracedText& chat, const TurnMarks& marks);

}  // namespace graft::chat
