#include "models/data/open_data.h"

#include <algorithm>
#include <utility>

#include "framework/base/option_text.h"
#include "framework/base/random.h"
#include "framework/base/standard_floats.h"
#include "framework/io/file_error.h"
#include "models/data/detail/sources.h"
#include "models/data/text/model_text.h"

namespace graft {
namespace {

void check_against_model(SourceKind kind, const DataOptions& options) {
  const std::string& source = options.source;
  const bool trains = options.purpose == Purpose::train;
  if (!options.preprocessing) {
    if (trains) return;
    throw file_error(source, "cannot be read without the model's preprocessing");
  }
  const bool is_table = kind == SourceKind::table;
  const bool model_reads_tables = !options.preprocessing->columns.empty();
  if (is_table && !model_reads_tables)
    throw file_error(source, "is a table, and the model was not trained on one");
  if (!is_table && model_reads_tables)
    throw file_error(source, "is not a table, and the model was trained on one");
  if (trains && options.task && options.task != options.preprocessing->task) {
    throw file_error(source, "the model to start from was trained for another task; give ",
                     option_text("partial_init"), " to change it");
  }
}

std::optional<Blob> labels_of(const DataOptions& options) {
  if (options.labels.empty() || options.purpose == Purpose::predict) return std::nullopt;
  return Blob::map_file(options.labels);
}

Data open_for_tokenizer(SourceKind kind, const DataOptions& options) {
  const std::string& source = options.source;
  if (!options.preprocessing || !has_tokenizer(options.preprocessing->files)) {
    const bool trains = options.purpose == Purpose::train;
    throw file_error(source, "records of text need a model with a tokenizer.json",
                     trains ? "; start from one with " + option_text("init") : "");
  }
  if (!options.target.empty() || !options.ignore.empty() || !options.categorical.empty() || options.task) {
    throw file_error(source, "a language model has no target and no other inputs; name its columns with ",
                     option_text("text"), " and ", option_text("response"));
  }
  if (!options.match.empty())
    throw file_error(options.model, "is a language model, and ", option_text("match"),
                     " needs a text encoder");
  const Blob file = open_source(source, options.encoding);
  const bool is_in_windows = kind == SourceKind::text && options.purpose != Purpose::predict;
  return is_in_windows ? open_tokenized_text(file, options) : open_records(file, kind, options);
}

Data open_one_source(const DataOptions& options) {
  const SourceKind kind = source_kind(options.source);
  check_source_options(kind, options);
  if (options.preprocessing && options.preprocessing->is_for_text_encoder())
    return open_encoder_texts(kind, options);
  const bool has_one = options.preprocessing && has_tokenizer(options.preprocessing->files);
  if (needs_tokenizer(kind, options) || (has_one && holds_text(kind)))
    return open_for_tokenizer(kind, options);
  check_against_model(kind, options);

  if (kind == SourceKind::spirals) return open_spirals(options);
  if (kind == SourceKind::photos) return open_photos(options);
  if (kind == SourceKind::idx_folder) return open_idx_folder(options);
  const Blob file = open_source(options.source, options.encoding);
  if (kind == SourceKind::table) return open_table(file, options);
  if (kind == SourceKind::text) return open_characters(file, options);
  return open_npy(file, labels_of(options), options);
}

void check_validation_options(const DataOptions& options) {
  if (options.valid.empty()) {
    if (options.valid_labels.empty()) return;
    throw Error(text(option_text("valid_labels"), " needs ", option_text("valid")));
  }
  if (options.valid_fraction.value_or(0) != 0)
    throw Error(text("give either ", option_text("valid"), " or ", option_text("valid_fraction")));
  const bool is_array = source_kind(options.valid) == SourceKind::npy;
  if (is_array && !options.labels.empty() && options.valid_labels.empty())
    throw file_error(options.valid, "needs its labels, as ", option_text("valid_labels"));
}

// It is read as a trained model would read it to evaluate.
void add_validation_source(Data& data, DataOptions options) {
  const std::string source = std::exchange(options.source, options.valid);
  options.labels = options.valid_labels;
  options.purpose = Purpose::evaluate;
  options.preprocessing = data.preprocessing;
  const Data valid = open_one_source(options);
  if (valid.all->fields() != data.train->fields())
    throw file_error(options.valid, "must hold the same kind of samples as ", source,
                     ": records, or windows");

  data.valid = valid.all;
  data.longest = std::max(data.longest, valid.longest);
  data.fingerprint = random_bits(data.fingerprint, valid.fingerprint);
  data.notes.insert(data.notes.end(), valid.notes.begin(), valid.notes.end());
}

}  // namespace

Data open_data(const DataOptions& options) {
  const StandardFloats standard;
  if (options.purpose == Purpose::tokenize) throw Error("to tokenize, call tokenize_data");
  if (options.purpose != Purpose::train) {
    DataOptions alone = options;
    alone.valid.clear();
    return open_one_source(alone);
  }
  check_validation_options(options);
  Data data = open_one_source(options);
  if (!options.valid.empty()) add_validation_source(data, options);
  return data;
}

}  // namespace graft
