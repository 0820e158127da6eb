#include "models/data/tokenizer/pre_tokenizer.h"

#include <algorithm>
#include <utility>

#include "models/data/tokenizer/byte_spelling.h"
#include "models/data/tokenizer/character_classes.h"
#include "models/data/tokenizer/metaspace.h"
#include "models/data/tokenizer/pattern.h"
#include "models/data/tokenizer/word_patterns.h"

namespace graft::tokenization {
namespace {

/// What becomes of a delimiter. For "a--b" and the delimiter "-":
enum class Behavior {
  removed,               ///< a b
  isolated,              ///< a - - b
  merged_with_previous,  ///< a- - b
  merged_with_next,      ///< a - -b
  contiguous,            ///< a -- b
};

Behavior read_behavior(const JsonNode& node) {
  const std::string_view name = node.as_string();
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  throw node.unsupported("Contiguous, Isolated, MergedWithNext, MergedWithPrevious and Removed");
}

/// Takes a piece's stretches in order, each a delimiter or not, and hands on the words that they make.
class WordJoiner {
 public:
  WordJoiner(const Piece& piece, Behavior behavior, const TakePiece& take)
      : piece_(piece), behavior_(behavior), take_(take) {}

  size_t end() const { return word_.end; }

  void add(size_t end, bool is_delimiter) {
    if (!continues_the_word(is_delimiter)) finish_word();
    word_.end = end;
    if (is_delimiter && behavior_ == Behavior::removed) word_.begin = end;
    was_delimiter_ = is_delimiter;
  }

  void finish_word() {
    if (word_.begin < word_.end) take_(piece_.part(word_));
    word_.begin = word_.end;
  }

 private:
  bool continues_the_word(bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::merged_with_previous:
        return is_delimiter && !was_delimiter_;
      case Behavior::merged_with_next:
        return was_delimiter_ && !is_delimiter;
      case Behavior::contiguous:
        return is_delimiter == was_delimiter_;
      default:
        return false;
    }
  }

  const Piece& piece_;
  Behavior behavior_;
  const TakePiece& take_;
  TextRange word_;
  bool was_delimiter_ = false;
};

struct SplitStep {
  Pattern pattern;
  Behavior behavior = Behavior::isolated;
  bool invert = false;  ///< The delimiters are then what the pattern does not match.

  void operator()(const Piece& piece, const TakePiece& take) const {
    WordJoiner words(piece, behavior, take);
    pattern.for_each_match(piece.text, [&](TextRange match) {
      if (words.end() < match.begin) words.add(match.begin, invert);
      words.add(match.end, !invert);
    });
    if (words.end() < piece.text.size()) words.add(piece.text.size(), invert);
    words.finish_word();
  }
};

/// Matches one character at a time.
template <bool (*is_wanted)(char32_t)>
Pattern character_pattern() {
  return scanned_pattern([](std::string_view valid, size_t at) {
    const Character next = character_at(valid, at);
    return is_wanted(next.code) ? at + next.length : at;
  });
}

// \w+|[^\w\s]+
size_t end_of_word_or_symbols(std::string_view valid, size_t at) {
  const size_t end = end_of_run(valid, at, is_word_character);
  if (end > at) return end;
  return end_of_run(valid, at, [](char32_t code) { return !is_space(code) && !is_word_character(code); });
}

void add_prefix_space(const Piece& piece, const TakePiece& take) {
  Rewriter rewriter(piece);
  if (!piece.text.starts_with(' ') && piece.start != Start::at_cut) rewriter.replace({}, " ");
  take(rewriter.finish());
}

void spell_bytes_step(const Piece& piece, const TakePiece& take) {
  Rewriter rewriter(piece);
  spell_bytes(rewriter);
  take(rewriter.finish());
}

struct ShowSpaces {
  Metaspace settings;

  bool needs_prefix(const Piece& piece) const {
    if (piece.text.starts_with(' ') || piece.text.starts_with(settings.replacement)) return false;
    if (settings.prepend == Metaspace::Prepend::first) return piece.start == Start::of_text;
    return settings.prepend == Metaspace::Prepend::always && piece.start != Start::at_cut;
  }

  void operator()(const Piece& piece, const TakePiece& take) const {
    Rewriter rewriter(piece);
    if (needs_prefix(piece)) rewriter.replace({}, settings.replacement);
    for (size_t at = 0; at < piece.text.size(); ++at) {
      if (piece.text[at] == ' ') rewriter.replace({.begin = at, .end = at + 1}, settings.replacement);
    }
    take(rewriter.finish());
  }
};

}  // namespace

PreTokenizer::PreTokenizer(const std::optional<JsonNode>& component) {
  const std::vector<JsonNode> steps = steps_of(component, "pretokenizers");
  // These two lengthen the text, so a chain of them could do so without bound.
  for (const std::string_view type : {"ByteLevel", "Metaspace"}) {
    const auto has_the_type = [&](const JsonNode& step) { return step["type"].as_string() == type; };
    if (std::ranges::count_if(steps, has_the_type) > 1) throw component->error("has more than one ", type);
  }
  for (const JsonNode& step : steps) {
    if (std::exchange(leaves_bytes_to_spell_, false)) steps_.emplace_back(spell_bytes_step);
    add_step(step);
  }
}

void PreTokenizer::add_byte_level_steps(const JsonNode& step) {
  step.allow_only({"add_prefix_space", "use_regex", "trim_offsets"});
  if (step["add_prefix_space"].as_bool()) steps_.emplace_back(add_prefix_space);
  if (step.flag("use_regex", true))
    steps_.emplace_back(SplitStep{.pattern = scanned_pattern(end_of_gpt2_word)});
  leaves_bytes_to_spell_ = true;
}

void PreTokenizer::add_metaspace_steps(const JsonNode& step) {
  const Metaspace settings(step);
  steps_.emplace_back(ShowSpaces{settings});
  if (!settings.splits) return;
  steps_.emplace_back(
      SplitStep{.pattern = literal_pattern(settings.replacement), .behavior = Behavior::merged_with_next});
}

void PreTokenizer::add_step(const JsonNode& step) {
  const std::string_view type = step["type"].as_string();
  const auto split_at = [&](Pattern pattern, Behavior behavior, bool invert = false) {
    is_local_ = is_local_ && pattern.is_local;
    steps_.emplace_back(SplitStep{.pattern = std::move(pattern), .behavior = behavior, .invert = invert});
  };
  if (type == "ByteLevel") {
    add_byte_level_steps(step);
  } else if (type == "Metaspace") {
    add_metaspace_steps(step);
  } else if (type == "Split") {
    step.allow_only({"pattern", "behavior", "invert"});
    split_at(read_pattern(step["pattern"]), read_behavior(step["behavior"]), step.flag("invert", false));
  } else if (type == "Digits") {
    step.allow_only({"individual_digits"});
    const bool individual = step["individual_digits"].as_bool();
    split_at(character_pattern<is_numeric>(), individual ? Behavior::isolated : Behavior::contiguous);
  } else if (type == "Punctuation") {
    step.allow_only({"behavior"});
    const std::optional<JsonNode> behavior = step.find("behavior");
    split_at(character_pattern<is_punctuation>(), behavior ? read_behavior(*behavior) : Behavior::isolated);
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    step.allow_only({});
    split_at(character_pattern<is_space>(), Behavior::removed);
    if (type == "BertPreTokenizer") split_at(character_pattern<is_punctuation>(), Behavior::isolated);
  } else if (type == "Whitespace") {
    step.allow_only({});
    split_at(scanned_pattern(end_of_word_or_symbols), Behavior::removed, /*invert=*/true);
  } else {
    throw step["type"].unsupported(
        "BertPreTokenizer, ByteLevel, Digits, Metaspace, Punctuation, Sequence, Split, Whitespace and "
        "WhitespaceSplit");
  }
}

void PreTokenizer::start_words_at(std::string character) {
  const auto end_of_repeats = [character = std::move(character)](std::string_view valid, size_t at) {
    while (at < valid.size() && valid[at] == character[0] && valid.substr(at).starts_with(character))
      at += character.size();
    return at;
  };
  steps_.emplace_back(
      SplitStep{.pattern = scanned_pattern(end_of_repeats), .behavior = Behavior::merged_with_next});
}

void PreTokenizer::run(std::span<const Step> steps, const Piece& piece, const TakePiece& take) {
  if (steps.empty()) return take(piece);
  if (steps.size() == 1) return steps.front()(piece, take);
  steps.front()(piece, [&steps, &take](const Piece& part) { run(steps.subspan(1), part, take); });
}

}  // namespace graft::tokenization
