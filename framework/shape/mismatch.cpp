#include "framework/shape/mismatch.h"

#include "framework/base/text.h"

namespace graft::shape {

std::string describe(const Mismatch& mismatch, const std::function<std::string(size_t)>& name) {
  const auto side = [&](const Blamed& blamed) {
    const std::string found = blamed.found.empty() ? "none" : blamed.found;
    return text("the ", blamed.part, " of '", name(blamed.member), "' (", found, ')');
  };
  const std::string other = mismatch.second ? side(*mismatch.second) : "the " + mismatch.expected;
  std::string message = text(side(mismatch.first), ' ', mismatch.verdict, ' ', other);
  if (!mismatch.advice.empty()) message += ". " + mismatch.advice;
  return message;
}

}  // namespace graft::shape
