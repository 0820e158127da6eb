#include "models/data/tokenizer/tokenizer.h"

#include "framework/base/error.h"

namespace graft {
namespace {
[[noreturn]] void no_pipeline() { throw Error("tokenizer.json cannot be read yet"); }
}  // namespace

Tokenizer Tokenizer::from_file(const std::string&) { no_pipeline(); }
Tokenizer Tokenizer::from_json(std::string, const std::string&) { no_pipeline(); }
std::string_view Tokenizer::json() const { no_pipeline(); }
std::vector<int32_t> Tokenizer::encode(std::string_view, const EncodeOptions&) const { no_pipeline(); }
EncodedPair Tokenizer::encode_pair(std::string_view, std::string_view, const EncodeOptions&) const {
  no_pipeline();
}
std::vector<std::vector<int32_t>> Tokenizer::encode_batch(std::span<const std::string_view>,
                                                          const EncodeOptions&) const {
  no_pipeline();
}
void Tokenizer::encode_in_parts(std::string_view, const std::function<void(std::span<const int32_t>)>&,
                                const EncodeOptions&) const {
  no_pipeline();
}
EncodedChat Tokenizer::encode_chat(std::string_view, std::span<const TextRange>,
                                   std::span<const TextRange>) const {
  no_pipeline();
}
std::string Tokenizer::decode(std::span<const int32_t>, const DecodeOptions&) const { no_pipeline(); }
int32_t Tokenizer::size() const { no_pipeline(); }
std::optional<int32_t> Tokenizer::id(std::string_view) const { no_pipeline(); }
std::string_view Tokenizer::token(int32_t) const { no_pipeline(); }
TokenKind Tokenizer::kind(int32_t) const { no_pipeline(); }
double Tokenizer::score(int32_t) const { no_pipeline(); }
TokenizerModel Tokenizer::model() const { no_pipeline(); }
std::span<const std::pair<int32_t, int32_t>> Tokenizer::merges() const { no_pipeline(); }
StreamDecoder::StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options)
    : tokenizer_(std::move(tokenizer)), options_(options) {}
std::string StreamDecoder::push(int32_t) { no_pipeline(); }
std::string StreamDecoder::finish() { no_pipeline(); }

}  // namespace graft
