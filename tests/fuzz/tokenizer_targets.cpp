#include "tests/fuzz/tokenizer_targets.h"

#include <algorithm>

#include "framework/io/file_error.h"
#include "models/data/tokenizer/utf8.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

const std::string mixed_text =
    "The  unAffable café's 1234\r\n\n<s> 中e\u0301\u0323 👩\u200D👧 <|im_end|>[SEP]aaa ";

void encode_and_decode(const Tokenizer& tokenizer, const std::string& words) {
  const TextRange whole{.begin = 0, .end = words.size()};
  const TextRange half{.begin = words.size() / 2, .end = words.size()};
  const EncodedChat chat = tokenizer.encode_chat(words, {&whole, 1}, {&half, 1});
  if (chat.marked.size() != chat.ids.size()) throw InternalError("each id is marked or not");
  if (chat.ids != tokenizer.encode_chat(words, {&whole, 1}).ids) throw InternalError("marks change no id");

  std::vector<int32_t> ids = tokenizer.encode_pair(words, "a").ids;
  ids.insert(ids.end(), chat.ids.rbegin(), chat.ids.rend());  // Backwards, bytes make no characters.
  StreamDecoder stream(tokenizer);
  for (const int32_t id : ids) {
    if (id < 0 || id >= tokenizer.size()) throw InternalError("every id has a token");
    if (tokenization::first_invalid_byte(stream.push(id)))
      throw InternalError("a stream gives whole characters");
  }
  if (tokenization::first_invalid_byte(stream.finish()))
    throw InternalError("a stream ends with whole characters");
}

void parse_tokenizer_file(const std::string& input) {
  encode_and_decode(Tokenizer::from_json(input, "tokenizer"), mixed_text);
}

void parse_tokenizer_text(const std::string& input) try {
  static const std::vector<Tokenizer> tokenizers = {
      byte_level_tokenizer().load(), byte_fallback_tokenizer().load(), word_piece_tokenizer().load(),
      unigram_tokenizer().load()};
  for (const Tokenizer& tokenizer : tokenizers) {
    encode_and_decode(tokenizer, input);
    const auto is_special = [&](int32_t id) { return tokenizer.kind(id) == TokenKind::special; };
    if (std::ranges::any_of(tokenizer.encode(input, {.post_process = false}), is_special))
      throw InternalError("text gives no special token");
  }
  const Tokenizer& byte_level = tokenizers.front();
  if (byte_level.decode(byte_level.encode(input)) != input)
    throw InternalError("byte-level BPE loses nothing");
} catch (const Error& error) {
  if (!tokenization::first_invalid_byte(input)) throw InternalError(error.what());
  throw file_error("text", error.what());
}

// The components that the other examples lack, with a vocabulary so small that mutations reach them.
TokenizerFile tokenizer_of_rare_steps() {
  return {.added_tokens =
              R"([{"content":"The","lstrip":true,"rstrip":true,"single_word":true,"normalized":true}])",
          .normalizer = R"({"type":"Sequence","normalizers":[{"type":"NFKC"},{"type":"Lowercase"},
              {"type":"StripAccents"},{"type":"Strip","strip_left":true,"strip_right":true}]})",
          .pre_tokenizer = R"({"type":"Sequence","pretokenizers":[{"type":"Digits","individual_digits":false},
              {"type":"Split","pattern":{"Regex":"\\s+(?!\\S)|[a-f]{1,2}"},"behavior":"MergedWithNext"},
              {"type":"Punctuation"},{"type":"Whitespace"},{"type":"ByteLevel","add_prefix_space":true}]})",
          .model = bpe_json({"?", "a", "Ġ", "<0x65>"}, {"a a", "Ġ aa"},
                            R"("unk_token":"?","byte_fallback":true,"ignore_merges":true,)"),
          .post_processor = byte_fallback_tokenizer().post_processor,
          .decoder = byte_fallback_tokenizer().decoder};
}

}  // namespace

FuzzTarget tokenizer_file_target() {
  return {"tokenizer",
          parse_tokenizer_file,
          {word_piece_tokenizer().json(), unigram_tokenizer().json(), tokenizer_of_rare_steps().json()}};
}

FuzzTarget tokenizer_text_target() {
  return {"text", parse_tokenizer_text, {mixed_text, "the aaaa.\n\n</s>"}};
}

}  // namespace graft::test
