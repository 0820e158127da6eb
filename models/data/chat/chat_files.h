#pragma once

#include <optional>
#include <string>

#include "models/data/chat/chat_template.h"

namespace graft::chat {

struct TemplateSource {
  std::string source;
  std::string name;  ///< What errors call it.
};

struct TemplateSources {
  TemplateSource usual;
  std::optional<TemplateSource> with_tools;
};

/// Nothing if the files hold no template.
std::optional<TemplateSources> find_templates(const ChatFiles& files);

}  // namespace graft::chat
