#include "models/data/tokenizer/normalizer.h"

#include <array>
#include <string>

#include <utf8proc.h>

#include "models/data/tokenizer/character_classes.h"
#include "models/data/tokenizer/character_map.h"
#include "models/data/tokenizer/normal_forms.h"
#include "models/data/tokenizer/pattern.h"

namespace graft::tokenization {
namespace {

// NFKD, which grows a text the most, makes it up to 11 times as long.
constexpr size_t most_growth = 32;
constexpr size_t room_for_prefixes = 1024;

/// Calls `edit(code, range)` for each character.
template <class Edit>
void edit_characters(const Rewriter& rewriter, const Edit& edit) {
  const std::string_view source = rewriter.source();
  for (size_t at = 0; at < source.size();) {
    const Character next = character_at(source, at);
    edit(next.code, TextRange{.begin = at, .end = at + next.length});
    at += next.length;
  }
}

template <bool (*is_unwanted)(char32_t)>
void remove_characters(Rewriter& rewriter) {
  edit_characters(rewriter, [&](char32_t code, TextRange range) {
    if (code >= 0x80 && is_unwanted(code)) rewriter.replace(range, "");
  });
}

void lower_case(Rewriter& rewriter) {
  edit_characters(rewriter, [&](char32_t code, TextRange range) {
    if (code < 0x80 && (code < 'A' || code > 'Z')) return;
    const char32_t lower = utf8proc_tolower(static_cast<int32_t>(code));
    const bool keeps_its_dot = code == U'İ';  // The one letter whose lower case is two characters.
    if (lower != code) rewriter.replace(range, keeps_its_dot ? "i\u0307" : utf8_of(lower));
  });
}

// Removes what is invisible, and turns all white space into plain spaces.
void clean_for_bert(Rewriter& rewriter) {
  edit_characters(rewriter, [&](char32_t code, TextRange range) {
    if (code >= ' ' && code <= '~') return;
    const bool is_layout = code == '\t' || code == '\n' || code == '\r';
    if (!is_layout && (is_control(code) || code == U'\uFFFD')) {
      rewriter.replace(range, "");
    } else if (is_space(code)) {
      rewriter.replace(range, " ");
    }
  });
}

void set_ideographs_apart(Rewriter& rewriter) {
  edit_characters(rewriter, [&](char32_t code, TextRange range) {
    if (code >= 0x80 && is_bert_ideograph(code)) rewriter.replace(range, text(' ', utf8_of(code), ' '));
  });
}

struct StripSpace {
  bool left;
  bool right;

  void operator()(Rewriter& rewriter) const {
    const std::string_view source = rewriter.source();
    const size_t begin = left && rewriter.start() != Start::at_cut ? end_of_run(source, 0, is_space) : 0;
    const size_t end = right ? begin + start_of_trailing_space(source.substr(begin)) : source.size();
    if (begin > 0) rewriter.replace({.begin = 0, .end = begin}, "");
    if (end < source.size()) rewriter.replace({.begin = end, .end = source.size()}, "");
  }
};

}  // namespace

Normalizer::Normalizer(const std::optional<JsonNode>& component) {
  for (const JsonNode& step : steps_of(component, "normalizers")) add_step(step);
}

void Normalizer::add_bert_steps(const JsonNode& step) {
  step.allow_only({"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"});
  const bool lowercase = step["lowercase"].as_bool();
  if (step["clean_text"].as_bool()) steps_.emplace_back(clean_for_bert);
  if (step["handle_chinese_chars"].as_bool()) steps_.emplace_back(set_ideographs_apart);
  if (step.flag("strip_accents", lowercase)) {
    steps_.emplace_back(NormalForm{});
    steps_.emplace_back(remove_characters<is_nonspacing_mark>);
  }
  if (lowercase) steps_.emplace_back(lower_case);
}

void Normalizer::add_step(const JsonNode& step) {
  const std::string_view type = step["type"].as_string();
  if (type == "BertNormalizer") {
    add_bert_steps(step);
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    step.allow_only({});
    steps_.emplace_back(NormalForm{.compatible = type.starts_with("NFK"), .composed = type.ends_with('C')});
  } else if (type == "Lowercase") {
    step.allow_only({});
    steps_.emplace_back(lower_case);
  } else if (type == "StripAccents") {
    step.allow_only({});
    steps_.emplace_back(remove_characters<is_mark>);
  } else if (type == "Strip") {
    step.allow_only({"strip_left", "strip_right"});
    steps_.emplace_back(
        StripSpace{.left = step["strip_left"].as_bool(), .right = step["strip_right"].as_bool()});
  } else if (type == "Prepend") {
    step.allow_only({"prepend"});
    steps_.emplace_back([prefix = std::string(step["prepend"].as_string())](Rewriter& rewriter) {
      if (rewriter.start() != Start::at_cut) rewriter.replace({}, prefix);
    });
  } else if (type == "Replace") {
    const Replacement replacement(step);
    is_local_ = is_local_ && replacement.pattern.is_local;
    steps_.emplace_back(replacement);
  } else if (type == "Precompiled") {
    step.allow_only({"precompiled_charsmap"});
    steps_.emplace_back(CharacterMap(step["precompiled_charsmap"]));
  } else {
    throw step["type"].unsupported(
        "BertNormalizer, Lowercase, NFC, NFD, NFKC, NFKD, Precompiled, Prepend, Replace, Sequence, Strip and "
        "StripAccents");
  }
}

void Normalizer::normalize(const Piece& piece, const TakePiece& take) const {
  const size_t limit = most_growth * piece.text.size() + room_for_prefixes;
  Piece current = piece;
  // One of the two holds the current text, and the other takes the next step's.
  std::array<std::optional<Rewriter>, 2> rewriters;
  size_t spare = 0;
  for (const auto& step : steps_) {
    if (current.text.empty()) return;
    Rewriter& rewriter = rewriters[spare].emplace(current, limit);
    step(rewriter);
    const Piece next = rewriter.finish();
    if (next.text.data() != current.text.data()) spare = 1 - spare;
    current = next;
  }
  if (!current.text.empty()) take(current);
}

}  // namespace graft::tokenization
