#include "cli/hub/file_hash.h"

#include <array>
#include <fstream>
#include <memory>
#include <span>
#include <string>

#include <openssl/evp.h>

#include "cli/hub/hub_name.h"
#include "cli/hub/late_library.h"
#include "framework/io/file_error.h"

namespace graft::cli {
namespace {

const LateLibrary& crypto() {
  static const LateLibrary library(text("libcrypto.so.", OPENSSL_SHLIB_VERSION).c_str(), GRAFT_CRYPTO_FILE);
  return library;
}

class Digest {
 public:
  explicit Digest(const EVP_MD* kind)
      : context_(GRAFT_LATE(crypto(), EVP_MD_CTX_new)(), GRAFT_LATE(crypto(), EVP_MD_CTX_free)) {
    require(context_ && GRAFT_LATE(crypto(), EVP_DigestInit_ex)(context_.get(), kind, nullptr) == 1);
  }

  void add(std::string_view bytes) {
    require(GRAFT_LATE(crypto(), EVP_DigestUpdate)(context_.get(), bytes.data(), bytes.size()) == 1);
  }

  std::string finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned count = 0;
    require(GRAFT_LATE(crypto(), EVP_DigestFinal_ex)(context_.get(), bytes.data(), &count) == 1);
    constexpr std::string_view digits = "0123456789abcdef";
    const auto in_hex = [&](unsigned char byte) { return text(digits[byte / 16], digits[byte % 16]); };
    return join(std::span(bytes).first(count), "", in_hex);
  }

 private:
  static void require(bool has_worked) {
    if (!has_worked) throw Error("OpenSSL cannot compute the hash of a download");
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace

bool has_hash(const std::filesystem::path& file, std::string_view hash) {
  const bool is_gits = is_sha1(hash);
  Digest digest(is_gits ? GRAFT_LATE(crypto(), EVP_sha1)() : GRAFT_LATE(crypto(), EVP_sha256)());
  if (is_gits) digest.add(text("blob ", std::filesystem::file_size(file), '\0'));

  std::ifstream in(file, std::ios::binary);
  std::string part(size_t{1} << 20, '\0');
  while (in.read(part.data(), std::ssize(part)).gcount() > 0) {
    digest.add(std::string_view(part).substr(0, in.gcount()));
  }
  if (!in.eof()) throw os_error(file.string(), "read");
  return digest.finish() == hash;
}

}  // namespace graft::cli
