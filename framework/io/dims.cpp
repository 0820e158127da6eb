#include "framework/io/dims.h"

#include <algorithm>

#include "framework/io/file_error.h"

namespace graft {

int64_t checked_count(std::span<const int64_t> dims, std::string_view owner) {
  if (dims.size() > max_stored_axes) {
    throw file_error(owner, "has ", dims.size(), " axes; the limit is ", max_stored_axes);
  }
  constexpr int64_t limit = int64_t{1} << 56;
  // Zeros are left out, so that the product of any of the dims is safe too.
  int64_t product = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || dim > limit / product)
      throw file_error(owner, "has the impossible shape ", dims_text(dims));
    product *= std::max<int64_t>(dim, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : product;
}

std::string dims_text(std::span<const int64_t> dims) { return text('[', join(dims, ", "), ']'); }

}  // namespace graft
