#include "models/families/sequence_reader.h"

#include <algorithm>
#include <bit>
#include <future>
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
      code_(model, std::min(window_.value_or(0), first_capacity), /*sequences=*/1),
      step_(code_.routine.clone()) {}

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
  step_ = larger.routine.clone();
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

void SequenceReader::plan_ahead() {
  const GraphOptions& options = code_.scope.graph().options();
  const int64_t length = piece_length();
  // A budget leaves room to make one plan at a time.
  if (options.threads == 1 || options.memory > 0 || length == 1 || !step_.planned_sizes().empty()) return;
  const auto plan = [this](int64_t tokens) {
    const std::vector<int32_t> piece(tokens);
    routine_for(tokens).prepare({{code_.piece, piece}});
  };
  // If no thread can be started, it is planned on this one.
  std::future<void> step = std::async(std::launch::async | std::launch::deferred, plan, 1);
  plan(length);
  step.get();
}

// Keys and values are kept by position, and no token sees those after it. So a piece that is longer than what
// is unread may reach back over tokens that were read, or end in padding that later tokens overwrite.
int64_t SequenceReader::read_by_position() {
  const int64_t count = std::ssize(tokens_);
  const int64_t length = piece_length();
  const Tensor& last_token = code_.memory.last_token();
  while (read_ < count) {
    const int64_t start = std::clamp<int64_t>(count - length, 0, read_);
    const int64_t end = std::min(start + length, count);
    std::vector<int32_t> piece(tokens_.begin() + start, tokens_.begin() + end);
    piece.resize(length);
    code_.memory.position().fill(static_cast<double>(start));
    if (last_token) last_token.fill(static_cast<double>(end - start - 1));
    routine_for(length).run({{code_.piece, piece}});
    read_ = end;
  }
  if (length <= count || last_token) return length;

  // The logits are those after the padding, so the last token is read once more.
  --read_;
  return read_by_position();
}

int64_t SequenceReader::read_into_state() {
  int64_t length = 0;
  while (unread() > 0) {
    length = piece_length();
    const std::span<const int32_t> piece = std::span(tokens_).subspan(read_, length);
    if (const Tensor& last_token = code_.memory.last_token())
      last_token.fill(static_cast<double>(length - 1));
    routine_for(length).run({{code_.piece, piece}});
    read_ += length;
  }
  return length;
}

std::span<const float> SequenceReader::read() {
  is_memory_clear_ = false;
  const int64_t last_length = window_ ? read_by_position() : read_into_state();
  return routine_for(last_length).floats(code_.logits);
}

}  // namespace graft
