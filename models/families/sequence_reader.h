#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "models/families/model.h"
#include "models/families/piece_code.h"

namespace graft {

/// Takes one sequence of tokens through a language model, and reads only those that its memory lacks.
class SequenceReader {
 public:
  explicit SequenceReader(const LanguageModel& model);

  /// Null once the model has been destroyed.
  std::shared_ptr<const LanguageModel> model() const { return model_.lock(); }
  std::optional<int64_t> window() const { return window_; }
  const PieceCode& code() const { return code_; }
  /// With a window, only those in it.
  std::span<const int32_t> tokens() const { return tokens_; }

  // These change the sequence, and read nothing yet.

  /// Empties it, and forgets all that was read.
  void reset();
  /// What it has in common with the old sequence's start need not be read again.
  void replace(std::span<const int32_t> tokens);
  void append(std::span<const int32_t> tokens);
  void drop_oldest(int64_t count);

  /// Grows the memory, if it has no room for so many tokens and the window has.
  void make_room(int64_t tokens);
  /// Plans the next `read` and the single tokens after it side by side, where a second thread is allowed.
  void plan_ahead();
  /// Gives the logits of the next token, which are valid until the next call. Some token must be unread.
  std::span<const float> read();

 private:
  int64_t unread() const { return std::ssize(tokens_) - read_; }
  int64_t piece_length() const;
  Routine& routine_for(int64_t length) { return length == 1 ? step_ : code_.routine; }
  /// Gives the length of the piece that it read last.
  int64_t read_by_position();
  int64_t read_into_state();

  std::weak_ptr<const LanguageModel> model_;
  std::optional<int64_t> window_;
  PieceCode code_;
  /// A clone for single tokens, which another thread can plan.
  Routine step_;
  std::vector<int32_t> tokens_;
  int64_t read_ = 0;  // How many of them are in the memory.
  bool is_memory_clear_ = true;
};

}  // namespace graft
