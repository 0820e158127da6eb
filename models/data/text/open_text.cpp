#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/data/detail/sources.h"
#include "models/data/text/open_tokens.h"

namespace graft {

Data open_text(const Blob& file, const DataOptions& options) {
  const std::string contents = read_text(file);
  const std::vector<std::string> vocabulary =
      options.preprocessing ? options.preprocessing->vocabulary : distinct_characters(contents);
  if (options.preprocessing && vocabulary.empty()) {
    throw file_error(
        file.name(),
        "is text, and the model has no vocabulary of characters; a model of token ids needs them as .npy");
  }
  const Blob ids(file.name(), encode_characters(contents, vocabulary, file.name()));
  const int64_t count = std::ssize(ids.bytes()) / size_of(ElementType::i32);

  Data data = open_tokens(Array(ids, ids.bytes(), {.type = ElementType::i32, .dims = {count}}), options);
  data.preprocessing.vocabulary = vocabulary;
  return data;
}

}  // namespace graft
