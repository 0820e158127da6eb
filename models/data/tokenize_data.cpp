#include "models/data/tokenize_data.h"

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/data/detail/sources.h"
#include "models/data/text/model_text.h"
#include "models/data/text/record_encoder.h"
#include "models/families/model_file.h"

namespace graft {
namespace {

// A folder's family and weights play no part, so it may be of any architecture.
Preprocessing preprocessing_for_tokens(const std::string& model) {
  if (is_model_folder(model)) return {.files = read_folder_texts(model)};
  return preprocessing_of(open_model_file(model).metadata, model).value_or(Preprocessing{});
}

void tokenize_text(const Blob& file, const DataOptions& options, const TakeTokens& take) {
  const Preprocessing& model = options.preprocessing.value();
  if (!model.vocabulary.empty())
    return take(encode_characters(read_text(file), model.vocabulary, file.name()), true);
  const Tokenizer tokenizer = tokenizer_of(model.files, options.model);
  const Blob contents = checked_text(file);
  tokenizer.encode_in_parts(contents.bytes(), [&](std::span<const int32_t> part) { take(part, false); },
                            {.threads = options.threads});
  take({}, true);
}

}  // namespace

void tokenize_data(const std::string& model, DataOptions options, const TakeTokens& take) {
  options.purpose = Purpose::tokenize;
  options.model = model;
  options.preprocessing = preprocessing_for_tokens(model);
  const SourceKind kind = source_kind(options.source);
  check_source_options(kind, options);
  if (!holds_text(kind))
    throw file_error(options.source, "only a .txt, .jsonl, .csv or .tsv file holds text");

  const Blob file = open_source(options.source, options.encoding);
  if (kind == SourceKind::text) return tokenize_text(file, options, take);
  const RecordEncoder encoder(options);
  const RecordFile records(file, kind, options);
  encoder.encode_each(records,
                      [&](size_t /*record*/, const EncodedRecord& encoded) { take(encoded.ids, true); });
}

}  // namespace graft
