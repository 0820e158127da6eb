#include "framework/base/element_type.h"

#include <vector>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {
namespace {

constexpr bool rows_are_sound() {
  for (size_t row = 0; row < element_types.size(); ++row) {
    const ElementInfo& info = element_types[row];
    if (static_cast<size_t>(info.type) != row) return false;
    if (info.for_tensors && !info.checkpoint_number) return false;
  }
  return true;
}
static_assert(rows_are_sound(), "the rows follow the enum, and a type for tensors has a checkpoint number");

}  // namespace

void refuse_tensor_type(ElementType type, std::string_view owner) {
  std::vector<std::string_view> allowed;
  for (const ElementInfo& info : element_types) {
    if (info.for_tensors) allowed.push_back(info.name);
  }
  throw Error(
      text(owner, " cannot be of type ", to_string(type), ": a tensor holds ", join(allowed, " or ")));
}

}  // namespace graft
