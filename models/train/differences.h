#pragma once

#include <string>
#include <vector>

#include "framework/io/metadata.h"

namespace graft {

/// A setting with two values. Where one side lacks it, that value is "not set".
struct Difference {
  std::string name;
  std::string expected;
  std::string found;
};

/// In the order of their names.
std::vector<Difference> differences_between(const Settings& expected, const Settings& found);

}  // namespace graft
