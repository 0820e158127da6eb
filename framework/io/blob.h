#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "framework/base/copied_on_move.h"

namespace graft {

/// Bytes that never change, with the name that errors call them by. Copies share the bytes.
class Blob {
 public:
  Blob() = default;

  /// Takes over a std::string, a std::vector or the like.
  template <class Container>
  Blob(std::string name, Container contents) : name_(std::move(name)) {
    const auto owned = std::make_shared<const Container>(std::move(contents));
    bytes_ = {reinterpret_cast<const char*>(owned->data()), owned->size() * sizeof(*owned->data())};
    owner_ = std::shared_ptr<const void>(owned);
  }

  /// Maps the file into memory; a pipe is read to its end. The file must not be cut short while it is mapped.
  static Blob map_file(const std::string& path);

  const std::string& name() const { return name_; }
  std::string_view bytes() const { return bytes_; }

  /// Gives back the memory that reading this part of a mapped file took. It can still be read again.
  void release(std::string_view part) const;

  /// Shares all but the first bytes.
  Blob after(size_t count) const {
    Blob rest = *this;
    rest.bytes_ = bytes_.substr(count);
    return rest;
  }

 private:
  std::string name_;
  std::string_view bytes_;
  bool is_mapped_ = false;
  CopiedOnMove<std::shared_ptr<const void>> owner_;
};

/// Asks the system to read the file into its cache, and does not wait. A fault is left for the reader to
/// meet.
void start_reading(const std::string& path);

}  // namespace graft
