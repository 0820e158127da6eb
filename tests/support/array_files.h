#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/io/bytes.h"

// The bytes of small files, built as their formats' specifications say.

namespace graft::test {

template <class Number>
std::string raw_bytes(const std::vector<Number>& numbers) {
  return std::string(as_chars(std::as_bytes(std::span(numbers))));
}

inline std::string npy_with_header(const std::string& header, const std::string& data, char version = 1) {
  const std::string length(bytes_of(header.size()).substr(0, version == 1 ? 2 : 4));
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

inline std::string npy_file(const std::string& dtype, const std::string& shape, const std::string& data,
                            bool fortran_order = false, char version = 1) {
  const std::string header = "{'descr': '" + dtype +
                             "', 'fortran_order': " + (fortran_order ? "True" : "False") +
                             ", 'shape': " + shape + ", }  \n";
  return npy_with_header(header, data, version);
}

inline std::string idx_file(const std::vector<uint32_t>& dims, const std::vector<uint8_t>& values) {
  std::string file{0, 0, 0x08, static_cast<char>(dims.size())};
  for (const uint32_t dim : dims) file.append(bytes_of(dim).rbegin(), bytes_of(dim).rend());
  return file + raw_bytes(values);
}

inline std::string safetensors_file(const std::string& header, const std::string& data) {
  return std::string(bytes_of(uint64_t{header.size()})) + header + data;
}

inline std::string gzipped_idx_789() {
  return raw_bytes<uint8_t>({31, 139, 8,   0,   0,   0, 0, 0,   2,   3,  99,  96, 224, 96, 100, 96,
                             96, 96,  102, 231, 224, 4, 0, 173, 152, 10, 186, 11, 0,   0,  0});
}

}  // namespace graft::test
