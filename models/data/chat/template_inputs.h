#pragma once

#include <span>

#include "models/data/chat/chat_template.h"
#include "models/data/jinja/interpreter.h"

namespace graft::chat {

enum class Prompt : bool { omitted, added };

/// The variables that transformers gives a template.
jinja::Inputs template_inputs(std::span<const ChatMessage> messages, const SpecialTokens& tokens,
                              const ChatOptions& options, Prompt prompt);

}  // namespace graft::chat
