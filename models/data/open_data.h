#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/dataset.h"
#include "models/data/preprocessing.h"

namespace graft {

enum class Purpose : uint8_t {
  train,     ///< Gives `train` and `valid`.
  evaluate,  ///< Gives `all`.
  predict,   ///< Gives `all`, and neither needs nor reads labels or a target column.
  tokenize,  ///< Only for `tokenize_data`, which sets it.
};

/// Is told, on the calling thread, how many samples some long work has done: first 0, and at last all.
using OnProgress = std::function<void(std::string_view work, int64_t done, int64_t all)>;

/// docs/data.md has the rules for each kind of source.
struct DataOptions {
  /// A folder of photos or of IDX files; a photo; a .csv, .tsv, .npy, .txt or .jsonl file; or "spirals".
  std::string source;
  Purpose purpose = Purpose::train;
  /// A trained model's preprocessing, to apply instead of fitting one. Only training can do without.
  std::optional<Preprocessing> preprocessing;
  std::string model = "MODEL";  ///< What errors call that model.

  std::string valid;         ///< A source to validate on. Nothing is then held out.
  std::string valid_labels;  ///< Its labels, if it is a .npy source.
  /// Held out, unless the source has a validation set of its own. By default 0.1, but of text for a tokenizer
  /// no more than 200 records or 50,000 tokens, and for a text encoder 400 records or a hundredth.
  std::optional<double> valid_fraction;
  uint64_t seed = 0;         ///< Chooses what is held out.
  std::optional<Task> task;  ///< To classify or regress, whatever the labels or the target look like.

  std::string labels;  ///< The .npy file of labels for a .npy source.

  /// The side of the square that photos become. By default the preprocessing's, or else up to 64 pixels.
  std::optional<int64_t> image_size;
  bool random_crops = true;  ///< Whether training photos are cropped and mirrored at random.

  /// Tokens in a window, or the most in a record. By default the preprocessing's, or 64.
  std::optional<int64_t> context;
  bool random_windows = true;  ///< For training. All other windows are consecutive.

  /// For a model with a tokenizer: the column of a table, or the key of a .jsonl record, that holds the text.
  /// Two are a pair of texts. By default those of the preprocessing, or else a record's usual keys.
  std::vector<std::string> text;
  std::string response;  ///< The column with the answer to that text, which alone is learnt.
  std::string match;     ///< The column with the text that each is to be nearest to, to learn embeddings.
  int threads = 0;       ///< To tokenize or decode on, as in `GraphOptions`.

  std::string target;                    ///< The column or key to predict.
  std::vector<std::string> ignore;       ///< Columns to leave out.
  std::vector<std::string> categorical;  ///< Columns to read as text, though they hold numbers.
  std::optional<char> decimal;           ///< '.' or ',', for a table whose numbers do not show which.
  std::optional<DateOrder> date_order;   ///< For a table whose dates do not show it.

  std::string encoding;  ///< Of a table or a text, as iconv names it. By default UTF-8.
  /// Whether to fit a scaling for the columns of .npy rows, and for values to regress.
  bool standardise = true;

  OnProgress on_progress;  ///< Follows the check of photos and, in a `Job`, the computing of features.

  /// The share of the samples to hold out.
  double valid_share() const { return valid.empty() ? valid_fraction.value_or(0.1) : 0; }
};

/// The data sets have the field "x" and, unless opened to predict, the field "y":
///
/// | Task       | x                       | y             |
/// |------------|-------------------------|---------------|
/// | classify   | f32, of the input dims  | i32, a scalar |
/// | regress    | f32, of the input dims  | f32 [outputs] |
/// | next_token | i32 [context]           | i32 [context] |
///
/// With a tokenizer, a text that is shorter than the context may get a window of its own length.
///
/// Records of text have "x" and "y" of a varying "length" instead, with `padding_target` wherever nothing is
/// learnt. To spare a model the other logits, they also list the targets: "rows" has their places among all
/// n * length of the batch, and "rows_y" the targets themselves. Both are i32 of the varying size "learnt".
///
/// For a text encoder, "x" is i32 of a varying "length", and so are "mask" and "types", as in `TextInputs`.
/// Pairs to match have no "y", but "match_x", "match_mask" and "match_types" of a varying "match_length", and
/// the i32 scalars "text_id" and "match_id", which are equal wherever the tokens are.
struct Data {
  SharedDataset train;
  SharedDataset valid;  ///< Null if nothing is held out.
  SharedDataset all;  ///< Every sample, in the file's order. Of an IDX folder, its test files if it has them.

  SharedDataset uncropped;         ///< Only of photos: `train` without its random crops.
  std::vector<std::string> files;  ///< Only of photos: the path of each sample of `all`.

  Preprocessing preprocessing;     ///< With the task, the input dims and the number of outputs.
  int64_t longest = 0;             ///< The most tokens in a record of text, and 0 for other data.
  uint64_t fingerprint = 0;        ///< Changes if the samples do. The path and the split play no part.
  std::vector<std::string> notes;  ///< What the user should be told, such as the rows that were left out.
};

/// Opens and checks a source. Throws an error that names the file, the place and the cause.
Data open_data(const DataOptions& options);

}  // namespace graft
