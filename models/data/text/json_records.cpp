#include "models/data/text/json_records.h"

#include <algorithm>

#include "framework/io/file_error.h"

namespace graft {

std::vector<NumberedLine> filled_lines(std::string_view contents) {
  std::vector<NumberedLine> lines;
  int64_t number = 1;
  for (size_t start = 0; start < contents.size(); ++number) {
    const size_t end = std::min(contents.find('\n', start), contents.size());
    const std::string_view words = contents.substr(start, end - start);
    if (!is_blank_text(words)) lines.push_back({.number = number, .words = words});
    start = end + 1;
  }
  return lines;
}

bool is_blank_text(std::string_view words) {
  return words.find_first_not_of(" \t\r\n") == std::string_view::npos;
}

JsonLine read_json_record(std::string_view line) {
  try {
    return read_json_line(line);
  } catch (const Error& fault) {
    if (!line.starts_with('[')) throw;
    throw Error(text(fault.what(), "; put each record on a line of its own, with no list around them"));
  }
}

std::string keys_in_words(const JsonLine& members) {
  constexpr size_t most_shown = 30;
  std::vector<std::string> keys;
  for (const auto& member : members) {
    if (keys.size() < most_shown) keys.push_back(in_quotes(member.first));
  }
  return keys.empty() ? "nothing" : join(keys, ", ");
}

const JsonLineMember& member_named(const JsonLine& members, const std::string& key) {
  const auto found = members.find(key);
  if (found == members.end())
    throw Error(text("has no ", in_quotes(key), "; it has ", keys_in_words(members)));
  return found->second;
}

const std::string& text_named(const JsonLine& members, const std::string& key) {
  const JsonLineMember& member = member_named(members, key);
  if (member.kind == JsonLineMember::Kind::list)
    throw Error(text(in_quotes(key), " must be text, not a list"));
  if (member.kind == JsonLineMember::Kind::object)
    throw Error(text(in_quotes(key), " must be text, not an object"));
  return member.text;
}

}  // namespace graft
