#pragma once

#include <string>
#include <string_view>

namespace graft::cli {

/// The flag for an option that a message of the library names: `date_order` with the value dmy is
/// "--date-order dmy".
std::string flag_text(std::string_view member, std::string_view value);

}  // namespace graft::cli
