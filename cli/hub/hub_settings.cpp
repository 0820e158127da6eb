#include "cli/hub/hub_settings.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <initializer_list>

#include <pwd.h>
#include <unistd.h>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"

namespace graft::cli {
namespace {

// The value of the first that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& otherwise = "") {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = join(variable(names), "", ascii_lower_case);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::chrono::seconds timeout_from(const char* name) {
  constexpr int64_t usual = 10;
  constexpr int64_t longest = 32'767;  // The most that every version of libcurl takes: nine hours.
  const std::string value = variable({name}, "0");
  const int64_t seconds = parse_number<int64_t>(value).value_or(-1);
  if (seconds < 0) throw Error(text(name, " must be a whole number of seconds, not ", in_quotes(value)));
  return std::chrono::seconds(seconds == 0 ? usual : std::min(seconds, longest));
}

std::string home_folder() {
  if (std::string home = variable({"HOME"}); !home.empty()) return home;
  const passwd* const user = ::getpwuid(::getuid());
  return user != nullptr ? user->pw_dir : ".";
}

// Replaces a leading ~, and each $NAME or ${NAME} that is set. No shell has seen a value from a Dockerfile or
// an .env file.
std::string expanded(std::string path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, home_folder());
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  for (size_t start = 0; (start = path.find('$', start)) != std::string::npos;) {
    const bool has_braces = path[start + 1] == '{';
    const size_t name_start = start + (has_braces ? 2 : 1);
    size_t end = name_start;
    while (is_in_name(path[end])) ++end;
    std::string value = variable({path.substr(name_start, end - name_start).c_str()});
    if (has_braces && path[end] == '}') ++end;
    if (value.empty()) value = path.substr(start, end - start);
    path.replace(start, end - start, value);
    start += value.size();
  }
  return path;
}

std::string token_from(const std::string& hf_home) {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string source = "HF_TOKEN";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) {
    source = expanded(variable({"HF_TOKEN_PATH"}, hf_home + "/token"));
    std::error_code unreadable;
    if (!std::filesystem::is_regular_file(source, unreadable)) return "";
    token = read_text(Blob::map_file(source));
  }
  constexpr const char* blanks = " \t\r\n";
  token.erase(token.find_last_not_of(blanks) + 1);
  token.erase(0, token.find_first_not_of(blanks));
  if (!std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter) != 0; })) {
    throw file_error(source, "must hold just the token, which is one word of ASCII");
  }
  return token;
}

std::string endpoint_from_environment() {
  std::string endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    throw Error("HF_ENDPOINT must start with https:// or http://");
  }
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return endpoint;
}

}  // namespace

HubSettings hub_settings_from_environment() {
  const std::string caches = variable({"XDG_CACHE_HOME"}, "~/.cache");
  const std::string hf_home = expanded(variable({"HF_HOME"}, caches + "/huggingface"));
  return {.endpoint = endpoint_from_environment(),
          .cache = expanded(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hf_home + "/hub")),
          .is_offline = is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .shows_progress = !is_switched_on({"HF_HUB_DISABLE_PROGRESS_BARS"}),
          .question_timeout = timeout_from("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = timeout_from("HF_HUB_DOWNLOAD_TIMEOUT"),
          .http = {.token = token_from(hf_home),
                   .certificate_file = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
                   .certificate_folder = variable({"SSL_CERT_DIR"}),
                   .plain_proxy = variable({"http_proxy", "HTTP_PROXY"})}};
}

}  // namespace graft::cli
