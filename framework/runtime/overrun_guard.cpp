#include "framework/runtime/overrun_guard.h"

#include <array>
#include <cstring>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/runtime/buffer.h"

namespace graft::runtime {

void OverrunGuard::watch(const ir::Function& kernel, bool has_run, void* const* addresses) const {
  // No arithmetic gives this NaN, so a read past the end shows too.
  constexpr uint32_t rare_nan = 0x7FD5A5A5;
  std::array<uint32_t, alignment / sizeof(uint32_t)> mark;
  mark.fill(rare_nan);
  for (const ir::NodeId node : kernel.parameters) {
    auto* const value = static_cast<std::byte*>(addresses[static_cast<size_t>(node)]);
    if (value < arena_.data() || value >= arena_.data() + arena_.size()) continue;
    std::byte* const spare = value + nodes_[node].bytes();
    if (!has_run) {
      std::memcpy(spare, mark.data(), sizeof(mark));
    } else if (std::memcmp(spare, mark.data(), sizeof(mark)) != 0) {
      throw InternalError(text("a kernel wrote past the end of ", describe(nodes_, node)));
    }
  }
}

}  // namespace graft::runtime
