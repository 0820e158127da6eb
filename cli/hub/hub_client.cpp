#include "cli/hub/hub_client.h"

#include <algorithm>
#include <map>
#include <thread>
#include <utility>

#include "cli/hub/download_progress.h"
#include "cli/hub/file_hash.h"
#include "cli/hub/incomplete_file.h"
#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"

namespace graft::cli {
namespace {

namespace http_status {
constexpr int partial_content = 206;
constexpr int unauthorized = 401;
constexpr int forbidden = 403;
constexpr int not_found = 404;
constexpr int range_not_satisfiable = 416;
constexpr int too_many_requests = 429;
constexpr int first_server_error = 500;
}  // namespace http_status

bool is_busy(const HttpResponse& response) {
  return response.status == http_status::too_many_requests ||
         response.status >= http_status::first_server_error;
}

/// Enough tries to get over a hiccup, and few enough that a hub that is down costs only seconds.
class Retries {
 public:
  /// Returns false if there have been too many.
  bool wait_for_another() {
    if (count_ == most) return false;
    std::this_thread::sleep_for(++count_ * pause);
    return true;
  }

 private:
  static constexpr int most = 2;
  static constexpr std::chrono::milliseconds pause{400};
  int count_ = 0;
};

// From W/"abc" or "abc".
std::string bare_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

// Where in the file a response's body starts. A server may ignore a range, and send it all.
std::optional<int64_t> start_of_body(const HttpResponse& response) {
  if (response.status != http_status::partial_content) return 0;
  const std::string range = response.header("content-range");  // bytes 100-199/200
  const size_t first = range.find(' ') + 1;
  return parse_number<int64_t>(range.substr(first, range.find('-') - first));
}

}  // namespace

HubClient::HubClient(HubName name, const HubSettings& settings)
    : name_(std::move(name)), settings_(settings), http_(settings.http) {}

std::string HubClient::url_of(const std::string& revision, const std::string& file) const {
  return text(settings_.endpoint, '/', name_.repository, "/resolve/", percent_encoded(revision), '/',
              percent_encoded_path(file));
}

// A server's own words are never quoted, as they might repeat the token.
HubUnavailable HubClient::refusal(const HttpResponse& response, const std::string& file) const {
  const std::string hub = origin_of(settings_.endpoint);
  const std::string code = response.header("x-error-code");
  const bool has_token = !settings_.http.token.empty();
  const bool is_denied =
      response.status == http_status::unauthorized || response.status == http_status::forbidden;
  const char* const about_token =
      has_token ? "check that your token (HF_TOKEN, or `hf auth login`) is valid and may read it"
                : "set HF_TOKEN to a token of your account, or run `hf auth login`";
  const auto because = [&](const auto&... cause) {
    return HubUnavailable(text(name_.written, ": ", cause...));
  };

  if (!response.failure.empty()) return because("cannot get ", file, " from ", hub, ": ", response.failure);
  if (code == "GatedRepo") {
    return because("the model is gated; ask for access on its page on the hub, and ", about_token);
  }
  if (code == "RevisionNotFound") return because("the model has no branch, tag or commit ", name_.revision);
  if (code == "RepoNotFound" || is_denied) {
    return because("the model does not exist, or is private; check the name, and if it is right, ",
                   about_token);
  }
  const char* const advice = is_busy(response) ? "; try again later" : "";
  return because(hub, " answers with the status ", response.status, " for ", file, advice);
}

HubAnswer HubClient::ask_about(const std::string& revision, const std::string& file) {
  // A redirect to a file's storage describes the file. The storage knows nothing of commits, and has other
  // etags.
  std::map<std::string, std::string> from_redirects;
  bool is_described = false;
  const auto on_redirect = [&](const HttpResponse& redirect) {
    for (const char* name : {"x-repo-commit", "x-linked-etag", "x-linked-size"}) {
      if (redirect.headers.contains(name)) from_redirects.emplace(name, redirect.header(name));
    }
    is_described = from_redirects.contains("x-linked-etag") && from_redirects.contains("x-linked-size");
    return !is_described;
  };
  const HttpRequest request{
      .url = url_of(revision, file), .timeout = settings_.question_timeout, .on_redirect = on_redirect};
  HttpResponse response = http_.send(request);
  for (Retries retries; is_busy(response) && retries.wait_for_another();) response = http_.send(request);

  const std::string code = response.header("x-error-code");
  const bool is_surely_absent = code == "EntryNotFound";
  if (response.status == http_status::not_found && (is_surely_absent || code.empty())) {
    return {.is_surely_absent = is_surely_absent};
  }
  if (!response.failure.empty() || !(response.is_success() || is_described)) throw refusal(response, file);

  for (const auto& [name, value] : from_redirects) response.headers[name] = value;
  const auto linked_or = [&](const std::string& linked, const std::string& own) {
    return response.header(response.headers.contains(linked) ? linked : own);
  };
  HubFile found{.name = file,
                .commit = response.header("x-repo-commit"),
                .hash = bare_etag(linked_or("x-linked-etag", "etag")),
                .size = parse_number<int64_t>(linked_or("x-linked-size", "content-length")).value_or(-1)};
  if (!is_sha1(found.commit) || !(is_sha1(found.hash) || is_sha256(found.hash)) || found.size < 0) {
    throw HubUnavailable(text(name_.written, ": ", origin_of(settings_.endpoint),
                              " gives no valid commit, hash and size for ", file,
                              "; check HF_ENDPOINT, and any proxy on the way"));
  }
  return {.file = std::move(found)};
}

void HubClient::fetch_rest(const HubFile& file, const std::filesystem::path& incomplete) {
  IncompleteFile out(incomplete, file.size);
  std::optional<DownloadProgress> progress;
  if (settings_.shows_progress)
    progress.emplace(text(name_.repository, '/', file.name), out.size(), file.size);

  Retries retries;
  int64_t furthest = out.size();
  while (out.size() < file.size) {
    bool has_begun = false;
    const auto on_body = [&](const HttpResponse& response, std::string_view part) {
      if (!std::exchange(has_begun, true) && start_of_body(response) != out.size()) out.clear();
      if (out.size() + std::ssize(part) > file.size) {
        out.clear();
        throw file_error(name_.written, file.name, " is longer than the ", file.size,
                         " bytes that the hub announced");
      }
      out.append(part);
      if (progress) progress->show(out.size());
    };
    HttpResponse response = http_.send({.url = url_of(file.commit, file.name),
                                        .timeout = settings_.download_timeout,
                                        .first_byte = out.size(),
                                        .on_body = on_body});
    if (out.size() == file.size) break;

    if (response.status == http_status::range_not_satisfiable) {
      out.clear();
    } else if (response.failure.empty() && !response.is_success() && !is_busy(response)) {
      throw refusal(response, file.name);
    }
    // A bad line may break any number of times, as long as each try gets further.
    if (out.size() > furthest) {
      furthest = out.size();
      retries = {};
    } else if (!retries.wait_for_another()) {
      if (response.is_success()) {
        response.failure =
            text("only ", out.size(), " of its ", file.size, " bytes came; run again to resume");
      }
      throw refusal(response, file.name);
    }
  }
  out.sync();
}

void HubClient::download(const HubFile& file, const std::filesystem::path& incomplete) {
  // If a download that was resumed is wrong, the fault may be in the part from before.
  const int tries = std::filesystem::exists(incomplete) ? 2 : 1;
  for (int i = 0; i < tries; ++i) {
    fetch_rest(file, incomplete);
    if (has_hash(incomplete, file.hash)) return;
    std::filesystem::remove(incomplete);
  }
  throw file_error(name_.written, file.name,
                   " does not have the hash that the hub announced, and was discarded; try again");
}

}  // namespace graft::cli
