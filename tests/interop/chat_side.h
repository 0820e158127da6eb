#pragma once

#include <string>

namespace graft::test {

/// Prints a JSON line for each line of the file, in which chat_templates.py describes a chat to render.
void render_chats(const std::string& path);

}  // namespace graft::test
