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
  /// Gives the logits of the next token, which are valid until the next call. Some token must be unread.
  std::span<const float> read();

 private:
  int64_t unread() const { return std::ssize(tokens_) - read_; }
  int64_t piece_length() const;
  /// Reads `count` tokens from `start` on, as a piece that is padded to the length.
  void run(int64_t start, int64_t count, int64_t length);
  void read_by_position();
  void read_into_state();

  std::weak_ptr<const LanguageModel> model_;
  std::optional<int64_t> window_;
  PieceCode code_;
  std::vector<int32_t> tokens_;
  int64_t read_ = 0;  // How many of them are in the memory.
  bool is_memory_clear_ = true;
};

}  // namespace graft
