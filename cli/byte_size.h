#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::cli {

/// The bytes in "800M", "1.2G", "1.2GB" or "2GiB". G is 10^9, and Gi is 2^30. None unless it is such a size,
/// of at least a byte.
std::optional<int64_t> parse_byte_size(std::string_view words);

}  // namespace graft::cli
