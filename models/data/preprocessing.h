#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framework/io/metadata.h"
#include "models/data/images/image_steps.h"

// What is learnt from the training data before the first step, and applied to all later data alike.

namespace graft {

/// What a model is to predict: a class, one or more values, each token from those before it, or a vector that
/// stands for the sample. The last is what a model without a head gives.
enum class Task : uint8_t { classify, regress, next_token, embed };

/// Standardisation: a model sees (value - mean) / deviation. The default changes nothing.
struct Scaling {
  double mean = 0;
  double deviation = 1;

  double apply(double value) const { return (value - mean) / deviation; }
  double undo(double scaled) const { return scaled * deviation + mean; }
  bool operator==(const Scaling&) const = default;
};

/// What an input tells of a date.
enum class DatePart : uint8_t {
  none,     ///< The column holds no dates.
  days,     ///< Since 1970, with the time as a fraction.
  month,    ///< From 1.
  day,      ///< Of the month, from 1.
  weekday,  ///< From 1 for Monday.
  hour,
};

/// The order of day, month and year in "01/02/03".
enum class DateOrder : uint8_t { dmy, mdy, ymd };

struct Bounds {
  double lowest = 0;
  double highest = 0;

  bool operator==(const Bounds&) const = default;
};

/// How one column of a table becomes inputs. A column of dates has one of these for each part that is used.
struct Column {
  std::string name;
  std::vector<std::string> categories;  ///< Text gets one input for each. Empty for numbers.
  Scaling scaling;                      ///< Of numbers. A missing number becomes the mean.
  bool flags_missing = false;           ///< Whether a second input is 1 where the number is missing.
  std::optional<Bounds> bounds;         ///< A number beyond them counts as the nearer one.
  DatePart date_part = DatePart::none;
  std::optional<DateOrder> date_order;  ///< Of the training table, if its dates needed one.

  bool operator==(const Column&) const = default;
};

/// The column's name, and that of the date's part if it is one: "sold.weekday".
std::string input_name(const Column& column);

/// The columns of a table, or the keys of a record, that hold text. Empty for the usual keys of a record.
struct TextColumns {
  std::vector<std::string> text;
  std::string response;
  std::string match;  ///< The text that each one is to be nearest to, for `Task::embed`.

  bool operator==(const TextColumns&) const = default;
};

/// All that turns a user's files into a model's inputs, and its outputs back into the user's terms.
struct Preprocessing {
  Task task = Task::classify;
  std::vector<int64_t> input_dims;       ///< Of one sample: {features}, {C, H, W} or {context}.
  int64_t outputs = 0;                   ///< Classes, regressed values or distinct tokens. 0 to embed.
  Scaling pixel_scaling;                 ///< Of IDX images.
  std::vector<std::string> vocabulary;   ///< Each token's text. Empty if the data came as token ids.
  std::vector<Column> columns;           ///< Of a table, in the order of the inputs.
  std::string target;                    ///< The table's column to predict.
  Scaling target_scaling;                ///< Of a regressed column.
  std::vector<std::string> class_names;  ///< Empty if classes are known by their numbers.
  std::optional<char> decimal;           ///< The training table's decimal mark, if it had just one.

  /// For a table's columns of numbers, by name: whether training saw them written as "12%".
  std::map<std::string, bool> had_percent_signs;
  /// Likewise their other units, such as "$" or "kg". A column without one is not listed.
  std::map<std::string, std::string> units;

  /// One for each column of .npy rows, or none. A column that was constant has an infinite deviation.
  std::vector<Scaling> feature_scalings;
  /// One for each output, if several are regressed. `target_scaling` then has their typical deviation.
  std::vector<Scaling> output_scalings;

  /// Of the rules by which a table, a .npy file or an IDX folder was fitted. Graft 0.2 wrote 0.
  int32_t revision = 0;

  /// The text files of a pretrained model's folder, by name: "tokenizer.json", "config.json" and so on.
  std::map<std::string, std::string> files;
  /// Set if the data were text that the tokenizer in `files` read.
  std::optional<TextColumns> tokenized;
  /// Set if the model takes photos.
  std::optional<ImageSteps> images;

  /// Whether the model reads whole texts, of at most `input_dims[0]` tokens.
  bool is_for_text_encoder() const { return task != Task::next_token && files.contains("tokenizer.json"); }

  /// With the same inputs, and `Task::embed` in place of all that it says of the outputs.
  Preprocessing without_head() const;

  const Scaling& output_scaling(size_t output) const {
    return output_scalings.empty() ? target_scaling : output_scalings[output];
  }
  bool operator==(const Preprocessing&) const = default;

  /// Lets it be assigned to `Metadata::preprocessing`. Throws if its parts contradict each other.
  operator EncodedPreprocessing() const;
};

/// The preprocessing of the model file at `path`, which has this metadata. Throws if it is damaged. A model
/// folder stores none: its task, its labels and the size of its inputs are what its files say.
std::optional<Preprocessing> preprocessing_of(const Metadata& metadata, const std::string& path);

}  // namespace graft
