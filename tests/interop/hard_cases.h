#pragma once

#include <string>
#include <vector>

#include "tests/ops/cases.h"

namespace graft::test {

/// A function, and inputs on which a careless translation, or a runtime's optimizer, would change its result.
struct HardCase {
  struct Input {
    std::vector<int64_t> dims;
    std::vector<float> values;
  };

  std::string name;
  TensorFunction function;
  std::vector<Input> inputs;
};

std::vector<HardCase> hard_cases();

}  // namespace graft::test
