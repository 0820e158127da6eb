#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace graft::cli {

/// Those that are empty are left to libcurl, which also reads https_proxy, all_proxy and no_proxy itself.
struct HttpSettings {
  std::string token;
  std::string certificate_file;
  std::string certificate_folder;
  std::string plain_proxy;  ///< For http:// addresses.
};

struct HttpResponse {
  /// Why no whole response came, or empty. It quotes nothing of the request or of the server.
  std::string failure;
  int status = 0;
  std::map<std::string, std::string> headers;  ///< By names in lower case.

  /// Empty if there is none.
  std::string header(const std::string& name) const;
  bool is_success() const { return status / 100 == 2; }
};

struct HttpRequest {
  std::string url;
  std::chrono::seconds timeout;  ///< For the connection, and for each wait for more bytes.
  int64_t first_byte = 0;
  /// Takes the parts of a successful response's body. Without it, only the headers are asked for.
  std::function<void(const HttpResponse& response, std::string_view part)> on_body;
  /// Sees each redirect, and returns whether to follow it. Without it, all are followed.
  std::function<bool(const HttpResponse& redirect)> on_redirect;
};

/// Makes requests through libcurl, and keeps connections open between them.
class HttpClient {
 public:
  explicit HttpClient(HttpSettings settings);

  /// The token goes to the request's own origin, and to none after a redirect has left that. What `on_body`
  /// throws ends the transfer and is passed on.
  HttpResponse send(const HttpRequest& request);

 private:
  HttpResponse send_to(const std::string& url, const HttpRequest& request, bool sends_token);

  HttpSettings settings_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// "https://example.org:443": the scheme, the host and the port, without any password. Empty for a malformed
/// address.
std::string origin_of(const std::string& url);

}  // namespace graft::cli
