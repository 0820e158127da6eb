#include "models/families/generator.h"

#include <algorithm>

#include "framework/base/error.h"
#include "models/families/listing.h"

namespace graft {
namespace {

// A memory that grows needs new plans. It gets room for so many tokens after the prompt, if they may come.
constexpr int64_t tokens_before_growth = 256;

const LanguageModel& as_language_model(const Model& model) {
  if (const auto* language_model = dynamic_cast<const LanguageModel*>(&model)) return *language_model;
  throw Error(text("generate: ", model.settings().kind, " is no language model; ",
                   in_words(families_reading(SampleKind::tokens)), " are"));
}

}  // namespace

Generator::Generator(const Model& model)
    : vocabulary_(model.settings().outputs),
      reader_(as_language_model(model)),
      drawer_(reader_.code().scope, vocabulary_) {}

void Generator::check_tokens(std::span<const int32_t> tokens) const {
  if (tokens.empty())
    throw Error("generate: the prompt is empty; the model needs at least one token to go on from");
  for (const int32_t token : tokens) {
    if (token < 0 || token >= vocabulary_) {
      throw Error(text("generate: the token ", token, " is outside the vocabulary of ", vocabulary_));
    }
  }
}

std::span<const float> Generator::feed(std::span<const int32_t> tokens) {
  check_tokens(tokens);  // First, so that a refused piece leaves the sequence as it was.
  reader_.append(tokens);
  return reader_.read();
}

void Generator::write_alone(std::vector<int32_t>& drawn, const GenerateOptions& options) {
  while (!detail::is_finished(drawn, options)) {
    if (!drawn.empty()) {
      if (std::ssize(reader_.tokens()) == window()) reader_.drop_oldest(std::min(options.slide, *window()));
      reader_.append(std::span(drawn).last(1));
    }
    const std::span<const float> logits = reader_.read();
    drawn.push_back(drawer_.draw(logits, reader_.tokens(), options, drawn.size()));
    if (options.on_token && !options.on_token(drawn.back())) return;
  }
}

std::vector<int32_t> Generator::generate(std::span<const int32_t> prompt, const GenerateOptions& options) {
  detail::check_options(options);
  if (options.tokens == 0) return {};
  check_tokens(prompt);
  if (!options.reuse_memory) reset();
  reader_.make_room(std::ssize(prompt) + std::min(options.tokens - 1, tokens_before_growth));
  reader_.replace(prompt);

  std::vector<int32_t> drawn;
  write_alone(drawn, options);
  return drawn;
}

}  // namespace graft
