#include <algorithm>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/data/detail/sources.h"
#include "models/data/text/model_text.h"
#include "models/data/text/open_tokens.h"
#include "models/data/text/packed_ids.h"

namespace graft {
namespace {

// So many tell the loss well enough, and each costs time in every validation.
constexpr double most_usual_held_out_tokens = 50'000;

// A character that only the validation text has needs a token too.
std::vector<std::string> fit_characters(const std::string& contents, const DataOptions& options) {
  const bool has_valid_text = !options.valid.empty() && source_kind(options.valid) == SourceKind::text;
  if (!has_valid_text) return distinct_characters(contents);
  return distinct_characters(contents + read_text(open_source(options.valid, options.encoding)));
}

}  // namespace

Data open_characters(const Blob& file, const DataOptions& options) {
  const std::string contents = read_text(file);
  const std::vector<std::string> vocabulary =
      options.preprocessing ? options.preprocessing->vocabulary : fit_characters(contents, options);
  if (options.preprocessing && vocabulary.empty()) {
    throw file_error(
        file.name(),
        "is text, and the model has no vocabulary of characters and no tokenizer.json; a model of "
        "token ids needs them as .npy");
  }
  const Blob ids(file.name(), encode_characters(contents, vocabulary, file.name()));
  const int64_t count = std::ssize(ids.bytes()) / size_of(ElementType::i32);

  Data data = open_tokens(Array(ids, ids.bytes(), {.type = ElementType::i32, .dims = {count}}), options);
  data.preprocessing.vocabulary = vocabulary;
  if (!options.preprocessing) data.preprocessing.outputs = std::ssize(vocabulary);
  return data;
}

Data open_tokenized_text(const Blob& file, DataOptions options) {
  const Preprocessing& model = options.preprocessing.value();
  const Tokenizer tokenizer = tokenizer_of(model.files, options.model);
  PackedIds ids(model.outputs, file.bytes().size());
  const Blob contents = checked_text(file);
  try {
    tokenizer.encode_in_parts(contents.bytes(), [&](std::span<const int32_t> part) { ids.append(part); },
                              {.threads = options.threads});
  } catch (const Error& fault) {
    throw file_error(file.name(), fault.what());
  }

  if (!options.valid_fraction && ids.count() > 0) {
    const auto tokens = static_cast<double>(ids.count());
    options.valid_fraction = std::min(options.valid_share(), most_usual_held_out_tokens / tokens);
  }
  Data data = open_tokens(ids.take(file.name()), options);
  data.preprocessing.tokenized = TextColumns{};
  if (spells_end_mark(tokenizer, contents.bytes(), end_mark_of(model.files, options.model, tokenizer))) {
    data.notes.push_back(text(file.name(), ": spells the model's end mark, which stays text; to learn where ",
                              "texts end, give each as the 'text' of a record in a .jsonl file"));
  }
  return data;
}

}  // namespace graft
