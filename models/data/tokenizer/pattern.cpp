#include "models/data/tokenizer/pattern.h"

#include <algorithm>
#include <utility>

#include "models/data/tokenizer/word_patterns.h"

namespace graft::tokenization {
namespace {

constexpr size_t longest_literal = 64;

// Other published patterns that are local: SentencePiece's for runs of spaces, and that of Mistral's Tekken.
constexpr std::string_view local_regexes[] = {
    " {2,}", R"(\s+)",
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};

Pattern regex_pattern(const JsonNode& node) {
  const std::string_view source = node.as_string();
  if (source == gpt2_regex) return scanned_pattern(end_of_gpt2_word);
  if (source == llama3_regex) return scanned_pattern(end_of_llama3_word);
  if (source == qwen_regex) return scanned_pattern(end_of_qwen_word);
  const Regex regex(source, node.path());
  return {.for_each_match = [regex](std::string_view valid,
                                    const TakeRange& take) { regex.for_each_match(valid, take); },
          .is_local = std::ranges::count(local_regexes, source) > 0};
}

}  // namespace

Pattern literal_pattern(std::string literal) {
  return {[literal = std::move(literal)](std::string_view valid, const TakeRange& take) {
    for (size_t at = valid.find(literal); at != std::string_view::npos;
         at = valid.find(literal, at + literal.size()))
      take({.begin = at, .end = at + literal.size()});
  }};
}

Pattern read_pattern(const JsonNode& pattern) {
  pattern.allow_only({"String", "Regex"});
  if (const std::optional<JsonNode> regex = pattern.find("Regex")) return regex_pattern(*regex);
  const std::string_view literal = pattern["String"].as_string();
  if (literal.empty() || literal.size() > longest_literal)
    throw pattern.error("the string must have from 1 to ", longest_literal, " bytes");
  return literal_pattern(std::string(literal));
}

Replacement::Replacement(const JsonNode& step)
    : pattern(read_pattern(step["pattern"])), content(step["content"].as_string()) {
  step.allow_only({"pattern", "content"});
}

void Replacement::operator()(Rewriter& rewriter) const {
  pattern.for_each_match(rewriter.source(), [&](TextRange match) { rewriter.replace(match, content); });
}

}  // namespace graft::tokenization
