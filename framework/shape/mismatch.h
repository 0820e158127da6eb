#pragma once

#include <functional>
#include <optional>
#include <string>

namespace graft::shape {

/// Some axes of one member of a constraint, as a message shows them.
struct Blamed {
  size_t member = 0;  ///< 0 is the result, and operands count from 1.
  std::string part;   ///< "input axes"
  std::string found;  ///< "3,4"
};

/// What inference throws when shapes do not fit. The solver adds names, shapes and source lines.
struct Mismatch {
  Blamed first;
  std::optional<Blamed> second;
  std::string expected;  ///< Without a second: what the first fails to match.
  std::string verdict = "do not match";
  std::string advice;
};

/// "the input axes of 'w' (3) do not match the output axes of 'x' (4)", given the members' names.
std::string describe(const Mismatch& mismatch, const std::function<std::string(size_t member)>& name);

}  // namespace graft::shape
