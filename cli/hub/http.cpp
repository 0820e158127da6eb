#include "cli/hub/http.h"

#include <algorithm>
#include <exception>
#include <utility>

#include <curl/curl.h>

#include "cli/hub/late_library.h"
#include "framework/io/unicode.h"

namespace graft::cli {
namespace {

constexpr int most_redirects = 10;  // The hub needs three: for a model's new name, and then for its storage.

const LateLibrary& curl() {
  static const LateLibrary library("libcurl.so.4", GRAFT_CURL_FILE);
  return library;
}

/// The state of one request, for libcurl's callbacks.
struct Transfer {
  const HttpRequest& request;
  CURL* handle = nullptr;
  HttpResponse response;
  std::exception_ptr thrown;  // It must not pass through libcurl's C.
};

size_t take_header(char* bytes, size_t /*one*/, size_t count, void* state) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  const std::string_view line(bytes, count);
  if (line.starts_with("HTTP/")) {
    long status = 0;
    GRAFT_LATE(curl(), curl_easy_getinfo)(transfer.handle, CURLINFO_RESPONSE_CODE, &status);
    transfer.response = {.status = static_cast<int>(status)};
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string value(line.substr(colon + 1));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    value.erase(0, value.find_first_not_of(" \t"));
    transfer.response.headers[join(line.substr(0, colon), "", ascii_lower_case)] = value;
  }
  return count;
}

size_t take_body(char* bytes, size_t /*one*/, size_t count, void* state) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  if (!transfer.response.is_success()) return count;
  try {
    transfer.request.on_body(transfer.response, {bytes, count});
    return count;
  } catch (...) {
    transfer.thrown = std::current_exception();
    return 0;
  }
}

std::string failure_text(CURLcode code) {
  const std::string words = GRAFT_LATE(curl(), curl_easy_strerror)(code);
  const bool is_about_trust = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  return is_about_trust ? words + "; SSL_CERT_FILE names the certificates to trust" : words;
}

// As a whole address, or empty if the last response was no redirect.
std::string redirect_target(CURL* handle) {
  char* url = nullptr;
  GRAFT_LATE(curl(), curl_easy_getinfo)(handle, CURLINFO_REDIRECT_URL, &url);
  return url != nullptr ? url : "";
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

// libcurl takes the address apart, so this is the place that it would connect to.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(GRAFT_LATE(curl(), curl_url)(),
                                                        GRAFT_LATE(curl(), curl_url_cleanup));
  if (GRAFT_LATE(curl(), curl_url_set)(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* found = nullptr;
    GRAFT_LATE(curl(), curl_url_get)(parsed.get(), which, &found, CURLU_DEFAULT_PORT);
    const std::string copy = found != nullptr ? found : "";
    GRAFT_LATE(curl(), curl_free)(found);
    return join(copy, "", ascii_lower_case);
  };
  return text(part(CURLUPART_SCHEME), "://", part(CURLUPART_HOST), ':', part(CURLUPART_PORT));
}

HttpClient::HttpClient(HttpSettings settings)
    : settings_(std::move(settings)),
      handle_(GRAFT_LATE(curl(), curl_easy_init)(), GRAFT_LATE(curl(), curl_easy_cleanup)) {
  if (!handle_) throw Error("libcurl cannot start");
}

HttpResponse HttpClient::send_to(const std::string& url, const HttpRequest& request, bool sends_token) {
  CURL* const handle = handle_.get();
  const auto set = [&](CURLoption option, auto value) {
    GRAFT_LATE(curl(), curl_easy_setopt)(handle, option, value);
  };
  const auto set_if_given = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) set(option, value.c_str());
  };
  GRAFT_LATE(curl(), curl_easy_reset)(handle);
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_USERAGENT, "graft/" GRAFT_VERSION);
  set(CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  if (request.first_byte > 0) set(CURLOPT_RANGE, text(request.first_byte, '-').c_str());
  if (sends_token && !settings_.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }

  set_if_given(CURLOPT_CAINFO, settings_.certificate_file);
  set_if_given(CURLOPT_CAPATH, settings_.certificate_folder);
  if (url.starts_with("http://")) set_if_given(CURLOPT_PROXY, settings_.plain_proxy);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

  const auto seconds = static_cast<long>(request.timeout.count());
  set(CURLOPT_CONNECTTIMEOUT, seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);  // Bytes a second.
  set(CURLOPT_LOW_SPEED_TIME, seconds);

  Transfer transfer{.request = request, .handle = handle};
  set(CURLOPT_HEADERFUNCTION, &take_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, &take_body);
  set(CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = GRAFT_LATE(curl(), curl_easy_perform)(handle);
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (code != CURLE_OK) transfer.response.failure = failure_text(code);
  return transfer.response;
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  const std::string first_origin = origin_of(request.url);
  std::string url = request.url;
  bool has_left = false;
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    const std::string origin = origin_of(url);
    const bool is_allowed = origin.starts_with("https://") ||
                            (origin.starts_with("http://") && first_origin.starts_with("http://"));
    if (!is_allowed) return {.failure = "an address is malformed, or a redirect leads away from https"};
    has_left = has_left || origin != first_origin;

    HttpResponse response = send_to(url, request, !has_left);
    url = redirect_target(handle_.get());
    if (!response.failure.empty() || url.empty()) return response;
    if (request.on_redirect && !request.on_redirect(response)) return response;
  }
  return {.failure = "too many redirects"};
}

}  // namespace graft::cli
