#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "framework/io/descriptor.h"

namespace graft::test {

struct MockRequest {
  std::string method;
  std::string target;
  std::map<std::string, std::string> headers;  ///< By their names as sent.

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct MockResponse {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  size_t breaks_after = std::string::npos;  ///< The connection closes after so many bytes of the body.
};

/// An HTTP server on the loopback address, which answers one request at a time.
class MockServer {
 public:
  explicit MockServer(std::function<MockResponse(const MockRequest&)> answer);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  const std::string& url() const { return url_; }
  /// Those since the last call.
  std::vector<MockRequest> take_requests();

 private:
  void serve(const Descriptor& connection);

  std::function<MockResponse(const MockRequest&)> answer_;
  Descriptor listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<MockRequest> requests_;
  std::thread thread_;
};

/// Serves the model org/model as the hub does: safetensors files through a redirect to a server of another
/// origin, and the others through one to itself. Change it only while no program runs.
class MockHub {
 public:
  std::string commit = std::string(40, 'a');
  std::map<std::string, std::string> files;
  /// Sees each response of either server before it is sent.
  std::function<void(const MockRequest&, MockResponse&)> tamper;

  /// The name of the file's blob.
  std::string hash_of(const std::string& file) const;

  MockServer storage{[this](const MockRequest& request) { return tampered(request, contents(request)); }};
  MockServer server{[this](const MockRequest& request) { return tampered(request, resolve(request)); }};

 private:
  MockResponse resolve(const MockRequest& request) const;
  MockResponse contents(const MockRequest& request) const;
  MockResponse tampered(const MockRequest& request, MockResponse response) const;
};

}  // namespace graft::test
