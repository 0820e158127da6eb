#include "cli/hub/hub_name.h"

#include <algorithm>
#include <cctype>
#include <climits>
#include <vector>

#include "framework/io/file_error.h"

namespace graft::cli {
namespace {

constexpr std::string_view hub_scheme = "hf://";
constexpr std::string_view hex_digits = "0123456789abcdef";

bool is_hex(std::string_view name, size_t digits) {
  return name.size() == digits && name.find_first_not_of(hex_digits) == std::string_view::npos;
}

bool is_unreserved(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
}

std::vector<std::string_view> between_slashes(std::string_view path) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= path.size(); start += parts.back().size() + 1) {
    parts.push_back(path.substr(start, path.find('/', start) - start));
  }
  return parts;
}

// The cache writes the slash as "--", so a name with "--" could share another model's folder.
bool is_repository_part(std::string_view part) {
  if (!is_plain_name(part) || !std::ranges::all_of(part, is_unreserved)) return false;
  return !part.starts_with('-') && !part.ends_with('-') && part.find("--") == std::string_view::npos;
}

}  // namespace

bool is_hub_name(std::string_view path) { return path.starts_with(hub_scheme); }

HubName parse_hub_name(const std::string& written) {
  const std::string rest = written.substr(hub_scheme.size());
  const size_t at = rest.find('@');
  HubName name{.written = written,
               .repository = rest.substr(0, at),
               .revision = at == std::string::npos ? "main" : rest.substr(at + 1)};
  if (name.repository.ends_with('/')) name.repository.pop_back();

  const std::vector<std::string_view> parts = between_slashes(name.repository);
  if (parts.size() > 2 || !std::ranges::all_of(parts, is_repository_part)) {
    throw file_error(written, "is no model's name; write hf://ORG/NAME or hf://ORG/NAME@REVISION");
  }
  if (!std::ranges::all_of(between_slashes(name.revision), is_plain_name)) {
    throw file_error(written, "a branch, a tag or a commit must follow the @");
  }
  return name;
}

bool is_sha1(std::string_view name) { return is_hex(name, 40); }
bool is_sha256(std::string_view name) { return is_hex(name, 64); }

bool is_plain_name(std::string_view name) {
  const auto is_barred = [](unsigned char letter) {
    return letter == '/' || letter == '\\' || std::iscntrl(letter) != 0;
  };
  if (name.empty() || name.size() > NAME_MAX || name == "." || name == "..") return false;
  return std::ranges::none_of(name, is_barred);
}

bool is_plain_path(std::string_view path) {
  const size_t slash = path.find('/');
  if (slash == std::string_view::npos) return is_plain_name(path);
  return is_plain_name(path.substr(0, slash)) && is_plain_name(path.substr(slash + 1));
}

std::string percent_encoded_path(std::string_view path) {
  const size_t slash = path.find('/');
  if (slash == std::string_view::npos) return percent_encoded(path);
  return text(percent_encoded(path.substr(0, slash)), '/', percent_encoded_path(path.substr(slash + 1)));
}

std::string percent_encoded(std::string_view name) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return join(name, "", [&](unsigned char byte) {
    if (is_unreserved(byte)) return text(static_cast<char>(byte));
    return text('%', digits[byte / 16], digits[byte % 16]);
  });
}

}  // namespace graft::cli
