#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

/// "FILE: CAUSE"
template <class... Parts>
Error file_error(std::string_view file, const Parts&... cause) {
  return Error(text(file, ": ", cause...));
}

/// "FILE: cannot ACTION: " and what errno says.
inline Error os_error(std::string_view file, std::string_view action) {
  const int code = errno;
  return file_error(file, "cannot ", action, ": ", std::generic_category().message(code));
}

/// Text from a file, in quotes and cut to a length that suits a message.
std::string in_quotes(std::string_view words);

}  // namespace graft
