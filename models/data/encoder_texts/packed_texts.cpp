#include "models/data/encoder_texts/packed_texts.h"

#include <span>

#include "framework/base/random.h"
#include "framework/io/bytes.h"
#include "framework/io/records.h"
#include "models/data/detail/samples.h"

namespace graft {

std::vector<int64_t> PackedTexts::lengths() const {
  std::vector<int64_t> all(size());
  for (int64_t number = 0; number < size(); ++number) all[number] = length_of(number);
  return all;
}

std::string_view PackedTexts::bytes_of(int64_t number) const {
  const int64_t bytes_in_an_id = std::ssize(ids.bytes()) / ids.count();
  return ids.bytes().substr(starts[number] * bytes_in_an_id, length_of(number) * bytes_in_an_id);
}

uint64_t fingerprint_of(const PackedTexts& texts, uint64_t seed) {
  const uint32_t of_starts = crc32c(as_chars(std::as_bytes(std::span(texts.starts))));
  return fingerprint_of(texts.ids, random_bits(seed, of_starts));
}

}  // namespace graft
