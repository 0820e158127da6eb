#include "models/data/text/open_tokens.h"

#include <algorithm>

#include "framework/io/file_error.h"
#include "models/data/detail/samples.h"
#include "models/data/split.h"
#include "models/data/token_windows.h"

namespace graft {
namespace {

constexpr int64_t default_context = 64;
constexpr int64_t shortest_window = 2;  // A token, and the next one to predict.

Preprocessing preprocessing_for(const Array& tokens, const DataOptions& options) {
  Preprocessing preprocessing =
      options.preprocessing.value_or(Preprocessing{.task = Task::next_token, .outputs = max_classes});
  if (options.task.value_or(preprocessing.task) != Task::next_token) {
    throw file_error(tokens.name(), "holds text or token ids, which only a model of the next token reads");
  }
  const int64_t distinct = count_ids(tokens, preprocessing.outputs, "token id");
  if (!options.preprocessing) preprocessing.outputs = distinct;
  if (options.context || preprocessing.input_dims.size() != 1) {
    preprocessing.input_dims = {options.context.value_or(default_context)};
  }
  return preprocessing;
}

}  // namespace

Data open_tokens(const Array& tokens, const DataOptions& options) {
  const int64_t count = tokens.count();
  if (count < shortest_window)
    throw file_error(tokens.name(), "is too short: it has ", count, " of the two tokens that a window needs");
  Data data{.preprocessing = preprocessing_for(tokens, options), .fingerprint = fingerprint_of({tokens})};
  // A pretrained model's window may be far longer than the text. But a separate text to validate on must have
  // the same windows.
  const bool fits_window = data.preprocessing.files.contains("tokenizer.json") && options.valid.empty();
  const auto window_for = [&](int64_t text_length) {
    const int64_t asked = data.preprocessing.input_dims[0];
    return fits_window ? std::min(asked, text_length - 1) : asked;
  };
  if (options.purpose != Purpose::train) {
    data.all = token_windows(tokens, {.context = window_for(count)});
    return data;
  }
  const int64_t held_out = held_out_count(count, options.valid_share());
  const int64_t boundary = held_out == 0 ? count : count - std::max(held_out, shortest_window);
  const int64_t context = window_for(std::max(boundary, count - boundary));
  data.train = token_windows(tokens, {.context = context, .random = options.random_windows, .end = boundary});
  if (held_out > 0) data.valid = token_windows(tokens, {.context = context, .begin = boundary});
  return data;
}

}  // namespace graft
