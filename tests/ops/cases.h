#pragma once

#include "tests/ops/reference.h"

namespace graft::test {

using Cases = std::map<std::string, TensorFunction>;

/// Every operator, by family. tests/fixtures/operators.py has the same cases, and their shapes. A size that
/// is a symbol must be named after its value, as in "n3".
std::map<std::string, Cases> operator_cases();

}  // namespace graft::test
