#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/base/copied_on_move.h"

// Text to token ids and back, as a model's tokenizer.json defines it. See docs/tokenizers.md.

namespace graft {

namespace tokenization {
struct Pipeline;

/// What one step of a decoder remembers between tokens.
struct DecoderState {
  size_t count = 0;
  std::string held;
};
}  // namespace tokenization

/// The bytes of a text from `begin` up to, but not including, `end`.
struct TextRange {
  size_t begin = 0;
  size_t end = 0;
  bool operator==(const TextRange&) const = default;
};

struct EncodeOptions {
  bool post_process = true;  ///< Adds the tokens that the model expects around a text, such as [CLS] or <s>.
  int threads = 1;           ///< For a batch or a long text; 0 as in `GraphOptions`. The ids never change.
};

struct DecodeOptions {
  bool skip_special = false;
};

struct EncodedPair {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;  ///< For each id: BERT's are 0 in the first text and 1 in the second.
};

struct FittedText {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;  ///< Empty unless it is a pair.
  bool was_cut = false;
};

struct EncodedChat {
  std::vector<int32_t> ids;
  std::vector<bool> marked;  ///< For each id: whether the token has a byte in one of the marked ranges.
};

enum class TokenizerModel { bpe, word_piece, unigram };

enum class TokenKind {
  normal,   ///< From the model's own vocabulary.
  unknown,  ///< Stands for text that the vocabulary cannot spell.
  special,  ///< An added token that only a template or the post-processor emits, such as <|im_end|>.
  added,    ///< An added token that any text may spell, such as <think>.
  byte,     ///< <0x0A> and the like, in a model with byte fallback.
  unused,   ///< A gap among the ids.
};

/// Never changes. Copies are cheap, and any number of threads may use one at once.
///
/// Texts must be UTF-8; otherwise the call throws and names the byte. Nothing is padded, and only
/// `encode_to_fit` truncates.
class Tokenizer {
 public:
  /// Reads a tokenizer.json. Throws, naming it, at a component or an option that Graft lacks.
  static Tokenizer from_file(const std::string& path);
  /// The same from the file's contents. Errors call them `name`.
  static Tokenizer from_json(std::string json, const std::string& name = "tokenizer.json");

  /// What it was made from.
  std::string_view json() const;

  /// Text that spells a special token stays text, here and in all that follows but `encode_chat`.
  std::vector<int32_t> encode(std::string_view text, const EncodeOptions& options = {}) const;

  EncodedPair encode_pair(std::string_view first, std::string_view second,
                          const EncodeOptions& options = {}) const;

  /// A text, or a pair, in at most so many tokens with the post-processor's, which all stay. A text loses its
  /// end, and of a pair the longer one loses first. Throws if that leaves no room for a token of each.
  FittedText encode_to_fit(size_t most_tokens, std::string_view first,
                           std::optional<std::string_view> second = {}) const;

  std::vector<std::vector<int32_t>> encode_batch(std::span<const std::string_view> texts,
                                                 const EncodeOptions& options = {}) const;

  /// Hands `take` the ids of `encode` in order, a part at a time, on the calling thread. It needs a few
  /// megabytes for each thread however long the text is, so the text can be a mapped file.
  void encode_in_parts(std::string_view text, const std::function<void(std::span<const int32_t>)>& take,
                       const EncodeOptions& options = {}) const;

  /// Encodes what a chat template rendered, without the post-processor. A special token counts only if it
  /// lies within `from_template`. The ranges of each list are in order and do not overlap.
  EncodedChat encode_chat(std::string_view text, std::span<const TextRange> from_template,
                          std::span<const TextRange> marked = {}) const;

  /// Bytes that make no character become U+FFFD. An id without a token gives no text: many models have more
  /// outputs than tokens.
  std::string decode(std::span<const int32_t> ids, const DecodeOptions& options = {}) const;

  /// One more than the largest id, added tokens included.
  int32_t size() const;

  /// Tokens are spelt as in the file, such as "Ġthe" or "▁the". An unused id has the empty token. `token`,
  /// `kind` and `score` throw unless 0 <= id < size().
  std::optional<int32_t> id(std::string_view token) const;
  std::string_view token(int32_t id) const;
  TokenKind kind(int32_t id) const;
  /// A Unigram token's log probability, and 0 for any other.
  double score(int32_t id) const;

  TokenizerModel model() const;
  /// BPE's merges as pairs of ids, the first to apply first.
  std::span<const std::pair<int32_t, int32_t>> merges() const;

 private:
  friend class StreamDecoder;
  explicit Tokenizer(std::shared_ptr<const tokenization::Pipeline> pipeline);

  CopiedOnMove<std::shared_ptr<const tokenization::Pipeline>> pipeline_;
};

/// Decodes ids as they come. What it returns is whole characters, and adds up to `decode` of all the ids.
///
/// Many tokenizers drop the space before the first word. To continue a prompt, push its ids first.
class StreamDecoder {
 public:
  explicit StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options = {});

  /// The text that is now certain, which may be none.
  std::string push(int32_t id);

  /// The text that was held back. The decoder then starts afresh.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::vector<tokenization::DecoderState> states_;
};

}  // namespace graft
