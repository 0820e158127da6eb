#include "models/data/tokenizer/cuts.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {
namespace {

constexpr size_t part_size = size_t{64} << 10;  // Small enough to share evenly, and a hundred times a test.
constexpr size_t test_reach = 256;              // To each side, besides the longest added token.
constexpr size_t longest_gap = 16;              // The test must see what is on both sides of the white space.
constexpr std::string_view ascii_spaces = " \t\r\n";

/// Added tokens by their ids, and words by their text.
using Words = std::vector<std::pair<int32_t, std::string>>;

void append_words(const Pipeline& pipeline, const Piece& piece, Words& words) {
  const auto take_token = [&](int32_t id, const Piece& /*spelling*/) { words.emplace_back(id, ""); };
  const auto take_word = [&](const Piece& word) { words.emplace_back(no_token, word.text); };
  pipeline.split(piece, take_token, take_word);
}

bool is_harmless_cut(const Pipeline& pipeline, std::string_view bytes, size_t cut, size_t reach) {
  size_t begin = cut - reach;
  while (begin < cut && is_continuation(bytes[begin])) ++begin;
  size_t end = cut + reach;
  while (end > cut && is_continuation(bytes[end])) --end;
  const std::string_view around = bytes.substr(begin, end - begin);
  if (first_invalid_byte(around)) return true;  // Encoding will stop here anyway.

  Words whole;
  append_words(pipeline, {.text = around}, whole);
  Words parts;
  append_words(pipeline, {.text = around.substr(0, cut - begin)}, parts);
  const size_t before_the_cut = parts.size();
  append_words(pipeline, {.text = around.substr(cut - begin), .start = Start::at_cut}, parts);
  // If a normaliser removed all of one side, the test saw nothing.
  return before_the_cut > 0 && before_the_cut < parts.size() && parts == whole;
}

}  // namespace

size_t end_of_part(const Pipeline& pipeline, std::string_view bytes, size_t begin) {
  if (!pipeline.normalizer.is_local() || !pipeline.pre_tokenizer.is_local()) return bytes.size();
  const AddedTokens& added = pipeline.added_tokens;
  const size_t reach = test_reach + std::max(added.in_raw_text.longest(), added.in_normalized_text.longest());

  // After a failure, skip as much as the tests read, so that a text with no harmless place takes linear time.
  for (size_t at = begin + part_size; at < bytes.size(); at += 8 * reach) {
    const size_t gap = bytes.find_first_of(ascii_spaces, bytes.find_first_not_of(ascii_spaces, at));
    at = bytes.find_first_not_of(ascii_spaces, gap);
    if (at == std::string_view::npos || at + reach >= bytes.size()) break;
    if (at - gap > longest_gap) continue;
    // Before the gap, before its last byte, and after it.
    for (const size_t cut : {gap, at - 1, at}) {
      if (is_harmless_cut(pipeline, bytes, cut, reach)) return cut;
    }
  }
  return bytes.size();
}

}  // namespace graft::tokenization
