#pragma once

#include "tests/fuzz/targets.h"

namespace graft::test {

/// The input is a chat template, which then renders a fixed chat.
FuzzTarget chat_template_target();

/// The input is a JSON list of messages, for some fixed templates.
FuzzTarget chat_messages_target();

}  // namespace graft::test
