#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "models/data/tokenizer/tokenizer.h"

namespace graft::tokenization {

/// Bits that each byte of a chat keeps through every step, to tell where it came from.
inline constexpr char template_tag = 1;
inline constexpr char marked_tag = 2;

/// What lies before a piece. Some steps put a space before a text, but not where a long text was only cut.
enum class Start : uint8_t { of_text, at_cut, inside };

/// Some of a text on its way to becoming words. It is valid UTF-8, and does not own its bytes.
struct Piece {
  std::string_view text;
  const char* tags = nullptr;  ///< One for each byte, in a chat.
  Start start = Start::of_text;

  Piece part(TextRange range) const {
    return {.text = {text.data() + range.begin, range.end - range.begin},
            .tags = tags == nullptr ? nullptr : tags + range.begin,
            .start = range.begin == 0 ? start : Start::inside};
  }

  bool has_tag(size_t at, char tag) const { return tags != nullptr && (tags[at] & tag) != 0; }
};

using TakePiece = std::function<void(const Piece&)>;

/// Edits a piece from left to right. It copies nothing until something changes.
class Rewriter {
 public:
  static constexpr size_t no_limit = SIZE_MAX;

  /// The piece must not be empty. An edit throws if the result outgrows `limit` bytes.
  explicit Rewriter(const Piece& source, size_t limit = no_limit) : source_(source), limit_(limit) {}

  std::string_view source() const { return source_.text; }
  Start start() const { return source_.start; }

  /// The range lies after all earlier ones, and may be empty. The new bytes get the tag of its first.
  void replace(TextRange range, std::string_view replacement);

  /// Ends the editing. The result may point into this object.
  Piece finish();

 private:
  void copy_up_to(size_t end);

  Piece source_;
  size_t limit_;
  bool has_changed_ = false;
  size_t done_ = 0;  ///< How much of the source is copied or replaced.
  std::string text_;
  std::string tags_;
};

}  // namespace graft::tokenization
