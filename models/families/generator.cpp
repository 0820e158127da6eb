#include "models/families/generator.h"

#include <algorithm>
#include <bit>

#include "framework/base/random.h"
#include "models/families/draw_token.h"
#include "models/families/listing.h"
#include "optim/option_checks.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

// Each step attends to the whole cache, filled or not, and a window may have 131,072 positions. So the cache
// starts at this size, where it costs a tenth of a step or less, and doubles when it is full.
constexpr int64_t first_capacity = 512;

// Each length of a piece needs a plan of its own, so prompts are read in these two: a short one for a line of
// a chat, and one that is long enough for matmuls to run at full speed.
constexpr int64_t short_piece = 32;
constexpr int64_t long_piece = 256;

const LanguageModel& as_language_model(const Model& model) {
  if (const auto* language_model = dynamic_cast<const LanguageModel*>(&model)) return *language_model;
  throw Error(text("generate: ", model.settings().kind, " is no language model; ",
                   in_words(families_reading(SampleKind::tokens)), " are"));
}

int64_t piece_length(int64_t unread) {
  if (unread == 1) return 1;
  return unread > long_piece / 2 ? long_piece : short_piece;
}

void check_options(const GenerateOptions& options) {
  const OptionChecks checks("generate");
  checks.at_least("tokens", options.tokens, 0)
      .at_least("temperature", options.temperature, 0)
      .at_least("top_k", options.top_k, 0)
      .at_least("top_p", options.top_p, 0)
      .at_least("repetition_penalty", options.repetition_penalty, 0)
      .at_least("slide", options.slide, 1);
  if (options.top_p > 1) checks.fail(text("top_p must be at most 1, not ", options.top_p));
  if (options.repetition_penalty == 0) checks.fail("repetition_penalty must be above 0; 1 is no penalty");
}

}  // namespace

Generator::Reader::Reader(const LanguageModel& model, int64_t capacity)
    : scope(unused_scope(model.graph(), "generator", "position")),
      memory(scope, capacity),
      piece(scope.graph().labels(scope.name("tokens"), {.batch = {1, Graph::size(scope.name("length"))}})),
      logits(model.next_logits(piece, memory)),
      routine(scope.graph().compile(memory.writes(), logits)) {}

Generator::Generator(const Model& model)
    : model_(as_language_model(model).watch()),
      vocabulary_(model.settings().outputs),
      window_(as_language_model(model).window()),
      reader_(as_language_model(model), std::min(window_.value_or(0), first_capacity)) {}

void Generator::reset() {
  reader_.memory.clear();
  seen_.clear();
  read_ = 0;
}

void Generator::check_tokens(std::span<const int32_t> tokens) const {
  if (tokens.empty())
    throw Error("generate: the prompt is empty; the model needs at least one token to go on from");
  for (const int32_t token : tokens) {
    if (token < 0 || token >= vocabulary_) {
      throw Error(text("generate: the token ", token, " is outside the vocabulary of ", vocabulary_));
    }
  }
}

std::span<const int32_t> Generator::rewind_to_match(std::span<const int32_t> prompt) {
  // The last token is always read, as that gives the logits.
  const std::span<const int32_t> skippable = prompt.first(prompt.size() - 1);
  const std::span<const int32_t> remembered = std::span(seen_).first(read_);
  const int64_t shared = std::ranges::mismatch(remembered, skippable).in1 - remembered.begin();
  const bool can_go_back = window_.has_value();  // A recurrent state cannot.
  if (shared < read_ && !can_go_back) {
    reset();
    return prompt;
  }
  seen_.resize(shared);
  read_ = shared;
  return prompt.subspan(shared);
}

void Generator::drop_oldest(int64_t count) {
  seen_.erase(seen_.begin(), seen_.begin() + count);
  read_ = 0;  // All positions have changed.
}

void Generator::make_room(int64_t tokens) {
  const auto rounded_up = static_cast<int64_t>(std::bit_ceil<uint64_t>(tokens));
  const int64_t capacity = std::min(rounded_up, *window_);
  if (capacity <= reader_.memory.capacity()) return;
  const std::shared_ptr<const LanguageModel> model = model_.lock();
  if (!model) {
    throw Error(text("generate: the model has been destroyed, and is needed for a sequence of more than ",
                     reader_.memory.capacity(), " tokens"));
  }
  reader_ = Reader(*model, capacity);
  read_ = 0;
}

// Keys and values are kept by position, and no token sees those after it. So a piece that is longer than what
// is unread may reach back over tokens that were read, or end in padding that later tokens overwrite.
void Generator::read_piece_by_position() {
  const int64_t count = std::ssize(seen_);
  const int64_t length = std::min(piece_length(count - read_), reader_.memory.capacity());
  const int64_t start = std::clamp<int64_t>(count - length, 0, read_);
  const int64_t end = std::min(start + length, count);
  std::vector<int32_t> piece(seen_.begin() + start, seen_.begin() + end);
  piece.resize(length);
  reader_.memory.position().fill(static_cast<double>(start));
  reader_.routine.run({{reader_.piece, piece}});

  // The logits are those of a piece's last position, so after padding the last token is read once more.
  const bool was_padded = start + length > count;
  read_ = was_padded ? count - 1 : end;
}

// A recurrent state takes each token just once. Pieces of powers of two need few plans.
void Generator::read_piece_into_state() {
  const int64_t most = std::min(std::ssize(seen_) - read_, long_piece);
  const auto length = static_cast<int64_t>(std::bit_floor<uint64_t>(most));
  const std::span<const int32_t> piece = std::span(seen_).subspan(read_, length);
  reader_.routine.run({{reader_.piece, piece}});
  read_ += length;
}

std::span<const float> Generator::feed(std::span<const int32_t> tokens) {
  check_tokens(tokens);  // First, so that a refused piece leaves the sequence as it was.
  if (window_) make_room(std::ssize(seen_) + std::ssize(tokens));
  seen_.insert(seen_.end(), tokens.begin(), tokens.end());
  if (window_ && std::ssize(seen_) > *window_) drop_oldest(std::ssize(seen_) - *window_);
  while (read_ < std::ssize(seen_)) {
    if (window_) {
      read_piece_by_position();
    } else {
      read_piece_into_state();
    }
  }
  return reader_.routine.floats(reader_.logits);
}

std::vector<int32_t> Generator::generate(std::span<const int32_t> prompt, const GenerateOptions& options) {
  check_options(options);
  if (options.tokens == 0) return {};
  check_tokens(prompt);
  if (!options.reuse_memory) reset();
  std::span<const int32_t> unread = rewind_to_match(prompt);
  // A cache that grew just after the prompt would read it twice.
  if (window_) make_room(std::ssize(prompt) + std::min(options.tokens, short_piece));

  std::vector<int32_t> drawn;
  while (std::ssize(drawn) < options.tokens) {
    const std::span<const float> logits = feed(unread);
    const uint64_t key = random_bits(options.seed, drawn.size());
    const int32_t token = draw_token(logits, seen_, options, key);
    drawn.push_back(token);
    if (options.on_token && !options.on_token(token)) break;
    if (std::ranges::count(options.end_marks, token) > 0) break;
    unread = std::span(drawn).last(1);
    if (std::ssize(seen_) == window_) drop_oldest(std::min(options.slide, *window_));
  }
  return drawn;
}

}  // namespace graft
