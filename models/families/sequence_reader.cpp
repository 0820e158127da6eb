#include "models/families/sequence_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/rounding.h"

namespace graft {
namespace {

// A window may have 131,072 positions, whose keys and values would take more memory than the weights. So the
// memory starts with room for these, and doubles when it is full.
constexpr int64_t first_capacity = 1024;

// Matmuls gain nothing from longer pieces. Within a budget, the arena is better kept small.
constexpr int64_t longest_piece = 512;
constexpr int64_t longest_piece_in_budget = 256;
// So few tokens are read sooner one by one than a plan is made for them.
constexpr int64_t most_single_tokens = 4;

int64_t power_of_two_up_to(int64_t count) { return static_cast<int64_t>(std::bit_floor<uint64_t>(count)); }

// Each length needs a plan of its own: 16, 32, ... 256, 288, ... 512.
int64_t rounded_piece(int64_t length) {
  constexpr int64_t least_step = 16;
  constexpr int64_t steps_per_doubling = 8;
  return round_up(length, std::max(power_of_two_up_to(length) / steps_per_doubling, least_step));
}

}  // namespace

SequenceReader::SequenceReader(const LanguageModel& model)
    : model_(model.watch()),
      window_(model.window()),
      code_(model, std::min(window_.value_or(0), first_capacity), /*sequences=*/1) {}

void SequenceReader::reset() {
  if (!std::exchange(is_memory_clear_, true)) code_.memory.clear();
  tokens_.clear();
  read_ = 0;
}

void SequenceReader::replace(std::span<const int32_t> tokens) {
  // The last token is always read, as that gives the logits.
  const std::span<const int32_t> skippable = tokens.first(tokens.size() - 1);
  const std::span<const int32_t> remembered = std::span(tokens_).first(read_);
  const int64_t shared = std::ranges::mismatch(remembered, skippable).in1 - remembered.begin();
  const bool can_go_back = window_.has_value();  // A recurrent state cannot.
  if (shared < read_ && !can_go_back) reset();
  read_ = std::min(read_, shared);
  tokens_.resize(read_);
  append(tokens.subspan(read_));
}

void SequenceReader::append(std::span<const int32_t> tokens) {
  make_room(std::ssize(tokens_) + std::ssize(tokens));  // First, so that a refusal changes nothing.
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  if (window_ && std::ssize(tokens_) > *window_) drop_oldest(std::ssize(tokens_) - *window_);
}

void SequenceReader::drop_oldest(int64_t count) {
  tokens_.erase(tokens_.begin(), tokens_.begin() + count);
  read_ = 0;  // All positions have changed.
}

void SequenceReader::make_room(int64_t tokens) {
  if (!window_ || std::min(tokens, *window_) <= code_.memory.capacity()) return;
  const std::shared_ptr<const LanguageModel> living = model();
  if (!living) {
    throw Error(text("generate: the model has been destroyed, and is needed for a sequence of more than ",
                     code_.memory.capacity(), " tokens"));
  }
  const auto rounded_up = static_cast<int64_t>(std::bit_ceil<uint64_t>(tokens));
  PieceCode larger(*living, std::min(rounded_up, *window_), /*sequences=*/1);
  if (!larger.memory.copy_in(0, code_.memory, read_)) {
    larger.memory.clear();
    read_ = 0;
  }
  // Quantised weights last only as long as some plan reads them.
  if (!code_.routine.planned_sizes().empty())
    larger.routine.prepare({{larger.piece, std::vector<int32_t>(1)}});
  code_ = std::move(larger);
}

// A recurrent state takes each token just once, so its pieces are powers of two. Other pieces may be too
// long, and all those of a prompt share one plan.
int64_t SequenceReader::piece_length() const {
  if (unread() <= most_single_tokens) return 1;
  const int64_t longest = code_.scope.graph().options().memory > 0 ? longest_piece_in_budget : longest_piece;
  if (!window_) return power_of_two_up_to(std::min(unread(), longest));
  const int64_t pieces = divide_up(unread(), longest);
  return std::min(rounded_piece(divide_up(unread(), pieces)), code_.memory.capacity());
}

void SequenceReader::run(int64_t start, int64_t count, int64_t length) {
  const std::span<const int32_t> tokens = std::span(tokens_).subspan(start, count);
  std::vector<int32_t> piece(tokens.begin(), tokens.end());
  piece.resize(length);
  code_.memory.position().fill(static_cast<double>(start));
  if (const Tensor& last = code_.memory.last_token()) last.fill(static_cast<double>(count - 1));
  is_memory_clear_ = false;
  code_.routine.run({{code_.piece, piece}});
  read_ = start + count;
}

// Keys and values are kept by position, and no token sees those after it. So a piece that is longer than what
// is unread may reach back over tokens that were read, or end in padding that later tokens overwrite.
void SequenceReader::read_by_position() {
  const int64_t count = std::ssize(tokens_);
  const int64_t length = piece_length();
  while (read_ < count) {
    const int64_t start = std::clamp<int64_t>(count - length, 0, read_);
    run(start, std::min(length, count - start), length);
  }
  // A model that picks a piece's last position itself has given the logits after the padding.
  if (length > count && !code_.memory.last_token()) run(count - 1, 1, 1);
}

void SequenceReader::read_into_state() {
  while (unread() > 0) {
    const int64_t length = piece_length();
    run(read_, length, length);
  }
}

std::span<const float> SequenceReader::read() {
  if (window_) {
    read_by_position();
  } else {
    read_into_state();
  }
  return code_.routine.floats(code_.logits);
}

}  // namespace graft
