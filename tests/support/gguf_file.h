#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "framework/io/bytes.h"
#include "framework/io/gguf.h"
#include "tests/support/files.h"

namespace graft::test {

/// Reads a GGUF file as ggml's gguf.h describes it. It shares no code and no constant with the writer.
class GgufFile {
 public:
  struct Entry {
    std::vector<int64_t> dims;  ///< As in the file: the innermost first.
    uint32_t type = 0;
    int64_t offset = 0;
  };

  explicit GgufFile(const std::string& path) : contents_(read_file(path)) {
    if (take(4) != "GGUF" || next<uint32_t>() != 3) throw std::runtime_error("no GGUF file of version 3");
    const auto tensor_count = next<int64_t>();
    for (auto keys = next<int64_t>(); keys > 0; --keys) {
      const std::string key = next<std::string>();
      if (!metadata.emplace(key, next_value()).second) throw std::runtime_error(key + " comes twice");
    }
    for (int64_t i = 0; i < tensor_count; ++i) {
      Entry& entry = tensors[next<std::string>()];
      for (auto rank = next<uint32_t>(); rank > 0; --rank) entry.dims.push_back(next<int64_t>());
      entry.type = next<uint32_t>();
      entry.offset = next<int64_t>();
    }
    take((32 - at_ % 32) % 32);
  }

  template <class Value>
  const Value& value(const std::string& key) const {
    return std::get<Value>(metadata.at(key));
  }

  /// All that follows the header.
  std::string data() const { return contents_.substr(at_); }

  /// The start of a tensor's bytes, read as such numbers.
  template <class Number>
  std::vector<Number> numbers(const std::string& tensor, size_t count) const {
    const std::string bytes = contents_.substr(at_ + tensors.at(tensor).offset, count * sizeof(Number));
    std::vector<Number> result;
    for (size_t at = 0; at < bytes.size(); at += sizeof(Number))
      result.push_back(load_number<Number>(&bytes[at]));
    return result;
  }

  std::map<std::string, GgufValue> metadata;
  std::map<std::string, Entry> tensors;

 private:
  std::string take(size_t size) {
    if (size > contents_.size() - at_) throw std::runtime_error("the GGUF file ends early");
    at_ += size;
    return contents_.substr(at_ - size, size);
  }

  template <class Value>
  Value next() {
    if constexpr (std::is_same_v<Value, std::string>) {
      return take(next<uint64_t>());
    } else {
      return load_number<Value>(take(sizeof(Value)).data());
    }
  }

  template <class Item>
  std::vector<Item> next_list() {
    std::vector<Item> list(next<uint64_t>());
    for (Item& item : list) item = next<Item>();
    return list;
  }

  GgufValue next_value() {
    const auto type = next<uint32_t>();
    if (type == 4) return next<uint32_t>();
    if (type == 6) return next<float>();
    if (type == 7) return next<bool>();
    if (type == 8) return next<std::string>();
    const auto item_type = next<uint32_t>();
    if (type == 9 && item_type == 5) return next_list<int32_t>();
    if (type == 9 && item_type == 6) return next_list<float>();
    if (type == 9 && item_type == 8) return next_list<std::string>();
    throw std::runtime_error("a GGUF value has an unexpected type");
  }

  std::string contents_;
  size_t at_ = 0;
};

}  // namespace graft::test
