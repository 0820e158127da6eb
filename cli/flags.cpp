#include "cli/flags.h"

#include <algorithm>

#include "framework/base/text.h"

namespace graft::cli {

std::string flag_text(std::string_view member, std::string_view value) {
  if (member == "existing") return text("--", value);  // Each value is a flag: --resume, --overwrite.
  if (member == "lora_rank") return flag_text("lora", value);

  std::string flag = text("--", member);
  std::ranges::replace(flag, '_', '-');
  return value.empty() ? flag : text(flag, ' ', value);
}

}  // namespace graft::cli
