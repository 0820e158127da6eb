#include "models/data/characters.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"

namespace graft {

std::vector<std::string> distinct_characters(std::string_view contents) {
  std::unordered_set<std::string_view> seen;
  while (!contents.empty()) seen.insert(take_character(contents));
  std::vector<std::string> vocabulary(seen.begin(), seen.end());
  std::ranges::sort(vocabulary);  // UTF-8 sorts as its code points do.
  return vocabulary;
}

std::vector<int32_t> encode_characters(std::string_view contents, std::span<const std::string> vocabulary,
                                       std::string_view name) {
  std::unordered_map<std::string_view, int32_t> id_of;
  for (int32_t id = 0; id < std::ssize(vocabulary); ++id) id_of.emplace(vocabulary[id], id);
  std::vector<int32_t> ids;
  ids.reserve(contents.size());
  int64_t line = 1;
  while (!contents.empty()) {
    const std::string_view character = take_character(contents);
    const auto found = id_of.find(character);
    if (found == id_of.end()) {
      throw file_error(name, "line ", line, ": the character ", describe_character(character),
                       " is not in the model's vocabulary");
    }
    ids.push_back(found->second);
    if (character == "\n") ++line;
  }
  return ids;
}

}  // namespace graft
