#include "models/data/tokenizer/normal_forms.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <utf8proc.h>

#include "models/data/tokenizer/character_classes.h"

namespace graft::tokenization {
namespace {

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// Only marks and Hangul's vowels and final consonants move past, or compose with, what is before them.
bool joins_the_previous(int32_t code) {
  const bool is_later_jamo =
      code >= 0x1160 && code <= 0x11FF && code != 0x11A7;  // utf8proc would swallow it.
  return is_later_jamo || is_mark(code);
}

class Decomposition {
 public:
  Decomposition(char32_t code, bool compatible) {
    const auto options =
        static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
    size_ = utf8proc_decompose_char(static_cast<int32_t>(code), codes_.data(), longest, options, nullptr);
  }

  std::span<const int32_t> codes() const { return {codes_.data(), size_}; }

 private:
  static constexpr int longest = 18;  // That of U+FDFA, which Unicode promises not to exceed.
  std::array<int32_t, longest> codes_;
  size_t size_;
};

void sort_accents(std::vector<int32_t>& codes) {
  const auto is_starter = [](int32_t code) { return combining_class(code) == 0; };
  for (auto run = codes.begin(); run != codes.end();) {
    run = std::find_if_not(run, codes.end(), is_starter);
    const auto end = std::find_if(run, codes.end(), is_starter);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = end;
  }
}

/// A character and those that join it, decomposed. Each cluster is normalised on its own.
struct Cluster {
  TextRange range;
  std::vector<int32_t> codes;

  void write_and_clear(Rewriter& rewriter, bool composed) {
    if (codes.empty()) return;
    if (codes.size() > 1) sort_accents(codes);
    if (codes.size() > 1 && composed) {
      const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
      codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
    }
    std::string normal;
    for (const int32_t code : codes) normal += utf8_of(code);
    if (normal != rewriter.source().substr(range.begin, range.end - range.begin))
      rewriter.replace(range, normal);
    codes.clear();
  }
};

}  // namespace

void NormalForm::operator()(Rewriter& rewriter) const {
  const std::string_view source = rewriter.source();
  Cluster cluster;
  for (size_t at = 0; at < source.size();) {
    const Character next = character_at(source, at);
    const size_t end = at + next.length;
    const bool is_bare_ascii = next.length == 1 && (end == source.size() || is_ascii(source[end]));
    if (is_bare_ascii || is_too_new_to_normalize(next.code)) {
      if (!cluster.codes.empty()) cluster.write_and_clear(rewriter, composed);
    } else {
      const Decomposition parts(next.code, compatible);
      if (!joins_the_previous(parts.codes().front())) cluster.write_and_clear(rewriter, composed);
      if (cluster.codes.empty()) cluster.range.begin = at;
      cluster.range.end = end;
      for (const int32_t code : parts.codes()) cluster.codes.push_back(code);
    }
    at = end;
  }
  cluster.write_and_clear(rewriter, composed);
}

}  // namespace graft::tokenization
