#include "tests/cli/mock_hub.h"

#include <array>
#include <sstream>
#include <stdexcept>
#include <utility>

#include <netinet/in.h>
#include <openssl/evp.h>
#include <sys/socket.h>

#include "framework/base/text.h"

namespace graft::test {
namespace {

std::optional<MockRequest> receive_request(const Descriptor& connection) {
  std::string received;
  for (char byte = 0; !received.ends_with("\r\n\r\n"); received += byte) {
    if (::read(connection.number(), &byte, 1) != 1) return std::nullopt;
  }
  std::erase(received, '\r');
  std::istringstream lines(received);
  MockRequest request;
  lines >> request.method >> request.target;
  for (std::string line; std::getline(lines, line);) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos) request.headers[line.substr(0, colon)] = line.substr(colon + 2);
  }
  return request;
}

bool is_large_file(const std::string& file) { return file.ends_with(".safetensors"); }

constexpr std::string_view contents_folder = "/contents/";

}  // namespace

MockServer::MockServer(std::function<MockResponse(const MockRequest&)> answer)
    : answer_(std::move(answer)), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const any_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (::bind(listener_.number(), any_address, length) != 0 || ::listen(listener_.number(), SOMAXCONN) != 0 ||
      ::getsockname(listener_.number(), any_address, &length) != 0) {
    throw std::runtime_error("cannot listen on the loopback address");
  }
  url_ = text("http://127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    while (true) {
      const Descriptor connection(::accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection.is_open()) return;
      serve(connection);
    }
  });
}

MockServer::~MockServer() {
  ::shutdown(listener_.number(), SHUT_RDWR);
  thread_.join();
}

std::vector<MockRequest> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::serve(const Descriptor& connection) {
  const std::optional<MockRequest> request = receive_request(connection);
  if (!request) return;
  const std::scoped_lock lock(mutex_);
  requests_.push_back(*request);
  const MockResponse response = answer_(*request);

  std::string sent = text("HTTP/1.1 ", response.status, " Mock\r\nConnection: close\r\n");
  for (const auto& [name, value] : response.headers) sent += text(name, ": ", value, "\r\n");
  sent += text("Content-Length: ", response.body.size(), "\r\n\r\n");
  if (request->method != "HEAD") sent += response.body.substr(0, response.breaks_after);
  ::send(connection.number(), sent.data(), sent.size(), MSG_NOSIGNAL);
}

std::string MockHub::hash_of(const std::string& file) const {
  const std::string& bytes = files.at(file);
  const std::string hashed = is_large_file(file) ? bytes : text("blob ", bytes.size(), '\0', bytes);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned length = 0;
  EVP_Digest(hashed.data(), hashed.size(), hash.data(), &length,
             is_large_file(file) ? EVP_sha256() : EVP_sha1(), nullptr);
  std::ostringstream digits;
  for (unsigned i = 0; i < length; ++i) digits << std::hex << hash[i] / 16 << hash[i] % 16;
  return digits.str();
}

MockResponse MockHub::resolve(const MockRequest& request) const {
  // A request to a proxy has the whole address.
  const std::string path =
      request.target.substr(request.target.starts_with('/') ? 0 : request.target.find('/', 7));
  if (path.starts_with(contents_folder)) return contents(request);
  const std::string start = "/org/model/resolve/";
  if (!path.starts_with(start)) return {.status = 401, .headers = {{"X-Error-Code", "RepoNotFound"}}};
  const size_t revision_ends = path.find('/', start.size());
  const std::string revision = path.substr(start.size(), revision_ends - start.size());
  if (revision != "main" && revision != "refs%2Fpr%2F1" && revision != commit) {
    return {.status = 404, .headers = {{"X-Error-Code", "RevisionNotFound"}}};
  }
  const std::string file = path.substr(revision_ends + 1);
  if (!files.contains(file)) {
    return {.status = 404, .headers = {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", commit}}};
  }
  MockResponse redirect{.status = 307,
                        .headers = {{"X-Repo-Commit", commit},
                                    {"X-Linked-Etag", text('"', hash_of(file), '"')},
                                    {"Location", "/contents/" + file}},
                        .body = "Redirecting"};
  if (is_large_file(file)) {
    redirect.headers["Location"] = text(storage.url(), "/contents/", file);
    redirect.headers["X-Linked-Size"] = text(files.at(file).size());
  }
  return redirect;
}

MockResponse MockHub::contents(const MockRequest& request) const {
  const size_t name_starts = request.target.find(contents_folder) + contents_folder.size();
  const std::string& bytes = files.at(request.target.substr(name_starts));
  const std::string range = request.header("Range");
  if (range.empty()) return {.headers = {{"ETag", "\"of the storage\""}}, .body = bytes};
  const size_t first = std::stoul(range.substr(range.find('=') + 1));
  return {.status = 206,
          .headers = {{"Content-Range", text("bytes ", first, '-', bytes.size() - 1, '/', bytes.size())}},
          .body = bytes.substr(first)};
}

MockResponse MockHub::tampered(const MockRequest& request, MockResponse response) const {
  if (tamper) tamper(request, response);
  return response;
}

}  // namespace graft::test
