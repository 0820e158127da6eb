#include "models/train/differences.h"

#include <set>

namespace graft {

std::vector<Difference> differences_between(const Settings& expected, const Settings& found) {
  std::set<std::string> names;
  for (const auto& [name, value] : expected) names.insert(name);
  for (const auto& [name, value] : found) names.insert(name);

  std::vector<Difference> differences;
  for (const std::string& name : names) {
    const auto value_in = [&](const Settings& settings) {
      return settings.contains(name) ? settings.at(name) : "not set";
    };
    const Difference both{.name = name, .expected = value_in(expected), .found = value_in(found)};
    if (both.expected != both.found) differences.push_back(both);
  }
  return differences;
}

}  // namespace graft
