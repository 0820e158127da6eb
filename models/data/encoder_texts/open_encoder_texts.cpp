// Turns a file of texts into samples for a text encoder. Start here to read this folder; docs/data.md has the
// rules as users see them.
//
// 1. This file settles which columns are read.
// 2. `read_text_table` gives them as a table, whatever the file's format.
// 3. `read_text_target` reads the classes or values, and decides whether they need a new head.
// 4. `TextReader` tokenizes, cuts and packs the texts, and text_datasets.h pads them into batches.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "models/data/array_dataset.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/encoder_texts/text_datasets.h"
#include "models/data/encoder_texts/text_reader.h"
#include "models/data/encoder_texts/text_table.h"
#include "models/data/encoder_texts/text_target.h"
#include "models/data/predictions.h"
#include "models/data/text/json_records.h"

namespace graft {
namespace {

// The columns to read

struct WantedColumns {
  std::vector<std::string> texts;  ///< One, or a pair.
  std::string target;
  std::string match;
  std::string advice;  ///< For a file that lacks one of them.

  std::vector<std::string> all() const {
    std::vector<std::string> names = texts;
    if (!target.empty()) names.push_back(target);
    if (!match.empty()) names.push_back(match);
    return names;
  }
};

/// Those of the options, or else those that the model was trained on.
WantedColumns wanted_columns(const DataOptions& options) {
  const Preprocessing& model = options.preprocessing.value();
  const TextColumns trained = model.tokenized.value_or(TextColumns{});
  WantedColumns wanted{.texts = options.text};
  std::vector<std::string> assumed;
  if (wanted.texts.empty()) {
    wanted.texts = trained.text.empty() ? std::vector<std::string>{"text"} : trained.text;
    assumed.push_back(option_text("text"));
  }
  if (options.purpose != Purpose::predict) {
    const bool is_named = !options.target.empty() || !options.match.empty();
    wanted.target = is_named ? options.target : model.target;
    wanted.match = is_named ? options.match : trained.match;
    if (!is_named) assumed.push_back(option_text(wanted.match.empty() ? "target" : "match"));
  }
  if (!assumed.empty()) wanted.advice = "; name the columns to read with " + join(assumed, " and ");
  return wanted;
}

void check_encoder_options(SourceKind kind, const DataOptions& options) {
  const std::string& source = options.source;
  if (!holds_text(kind)) throw file_error(source, "holds no texts, which the model reads");
  if (kind == SourceKind::text && options.purpose != Purpose::predict)
    throw file_error(source, "has texts alone; a target or a match needs a .csv, .tsv or .jsonl file");
  if (!options.response.empty()) {
    throw file_error(options.model, "is an encoder, and writes no ", option_text("response"), "; give it a ",
                     option_text("target"), " or a ", option_text("match"));
  }
  if (!options.ignore.empty())
    throw file_error(source, "only the columns that are named are read, so leave out ",
                     option_text("ignore"));
  if (!options.match.empty() && (!options.target.empty() || options.task))
    throw Error(text(option_text("match"), " learns embeddings, which have no target and no other task"));
}

void check_wanted_columns(const WantedColumns& wanted, SourceKind kind, const DataOptions& options) {
  const bool are_pairs = wanted.texts.size() > 1;
  if (are_pairs && !wanted.match.empty())
    throw Error(text(option_text("match"), " goes with one ", option_text("text")));
  if (are_pairs && kind == SourceKind::text)
    throw file_error(options.source, "has one text a line, and the model reads pairs");
  for (const std::string& name : wanted.texts) {
    if (!wanted.target.empty() && name_key(name) == name_key(wanted.target))
      throw file_error(options.source, in_quotes(name), " cannot be both the text and the target");
  }
}

// Only training can change a model's head.
void check_against_head(const WantedColumns& wanted, const DataOptions& options) {
  const Preprocessing& model = options.preprocessing.value();
  const bool has_head = model.task != Task::embed;
  if (!has_head && !wanted.target.empty())
    throw file_error(options.model, "has no head to predict ", in_quotes(wanted.target),
                     " with; train one first");
  if (is_multi_label(model) && !wanted.target.empty())
    throw file_error(
        options.model,
        "gives a text any number of labels, and only a model of one class a text can be evaluated");
  if (has_head && !wanted.match.empty())
    throw file_error(options.model, "has a head, and so no embeddings to match");
  if (has_head && model.tokenized && model.tokenized->text.size() != wanted.texts.size()) {
    throw file_error(options.model, "was trained on ", join(model.tokenized->text, " and ", in_quotes),
                     "; give as many columns as ", option_text("text"));
  }
}

void require_something_to_learn(const WantedColumns& wanted, const TextTable& texts,
                                const DataOptions& options) {
  if (options.purpose == Purpose::predict || !wanted.target.empty() || !wanted.match.empty()) return;
  throw file_error(options.source, "name the column to predict with ", option_text("target"),
                   ", or the text to match with ", option_text("match"), "; ", texts.header);
}

// The rows

// A pair to classify may have one empty half, such as a review without a title. A match may not.
void leave_out_empty_texts(TextTable& texts, const WantedColumns& wanted) {
  const Table& table = texts.table;
  const bool needs_both = !wanted.match.empty();
  const TableColumn& first = table.column(wanted.texts.front());
  const TableColumn& second = table.column(needs_both ? wanted.match : wanted.texts.back());
  std::vector<bool> kept;
  for (int64_t row = 0; row < table.rows(); ++row) {
    const bool has_first = !is_blank_text(first.cells[row]);
    const bool has_second = !is_blank_text(second.cells[row]);
    kept.push_back(needs_both ? has_first && has_second : has_first || has_second);
  }
  leave_out_rows(texts, kept, needs_both ? "with an empty text" : "without a text");
}

std::vector<std::string_view> cells_in(const Table& table, const std::string& column) {
  const std::vector<std::string>& cells = table.column(column).cells;
  return {cells.begin(), cells.end()};
}

/// Of one column, or of a pair.
PackedTexts pack_columns(TextTable& texts, const std::vector<std::string>& columns,
                         const TextReader& reader) {
  const Table& table = texts.table;
  std::vector<std::string_view> seconds;
  if (columns.size() > 1) seconds = cells_in(table, columns[1]);
  PackedTexts packed = reader.pack(cells_in(table, columns[0]), seconds);
  if (packed.cut.empty()) return packed;
  texts.notes.push_back(text(table.file, ": ", packed.cut.size(), " of ", packed.size(),
                             " records are longer than ", packed.limit, " tokens in ",
                             join(columns, " and ", in_quotes), ", and are cut; ", option_text("context"),
                             " sets that limit (the first on line ", table.lines[packed.cut.front()], ')'));
  return packed;
}

// With only one to choose from, nothing would be learnt, and every search would count as right.
void require_several_matches(const PackedTexts& matches, const std::string& column, const std::string& file) {
  for (int64_t row = 1; row < matches.size(); ++row) {
    if (matches.bytes_of(row) != matches.bytes_of(0)) return;
  }
  throw file_error(file, "every text of ", in_quotes(column),
                   " has the same tokens, so there is nothing to tell apart");
}

}  // namespace

Data open_encoder_texts(SourceKind kind, DataOptions options) {
  check_encoder_options(kind, options);
  const WantedColumns wanted = wanted_columns(options);
  check_wanted_columns(wanted, kind, options);
  const bool trains = options.purpose == Purpose::train;
  if (!trains) check_against_head(wanted, options);

  TextTable texts =
      read_text_table(open_source(options.source, options.encoding), kind, wanted.all(), wanted.advice);
  require_something_to_learn(wanted, texts, options);
  if (options.purpose == Purpose::predict) {
    note_empty_lines(texts);
  } else {
    leave_out_empty_texts(texts, wanted);
  }

  Preprocessing preprocessing = options.preprocessing.value();
  if (options.context) preprocessing.input_dims = {*options.context};
  if (!wanted.match.empty()) preprocessing = preprocessing.without_head();
  uint64_t fingerprint = 0;
  SharedDataset labels;
  if (!wanted.target.empty()) {
    if (kind == SourceKind::json_lines && !options.decimal) options.decimal = '.';
    const Array y = read_text_target(texts, wanted.target, options, preprocessing);
    fingerprint = fingerprint_of(y, fingerprint);
    labels = array_dataset({checked_labels(y, preprocessing)});
  }
  preprocessing.tokenized = TextColumns{.text = wanted.texts, .match = wanted.match};

  const TextReader reader(preprocessing, options.model, options.threads);
  PackedTexts packed = pack_columns(texts, wanted.texts, reader);
  fingerprint = fingerprint_of(packed, fingerprint);
  SharedDataset whole;
  if (wanted.match.empty()) {
    whole = text_dataset(std::move(packed), labels);
  } else {
    PackedTexts matches = pack_columns(texts, {wanted.match}, reader);
    require_several_matches(matches, wanted.match, options.source);
    fingerprint = fingerprint_of(matches, fingerprint);
    whole = match_dataset(std::move(packed), std::move(matches));
  }

  options.valid_fraction = valid_share_of_texts(options, whole->size());
  Data data = for_purpose(whole, std::move(preprocessing), fingerprint, options);
  for (int64_t sample = 0; sample < whole->size(); ++sample)
    data.longest = std::max(data.longest, whole->length_of(sample));
  data.notes = std::move(texts.notes);
  return data;
}

}  // namespace graft
