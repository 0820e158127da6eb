// Turns records of text into samples for a language model. docs/data.md has the rules as users see them.
//
// 1. `RecordFile` finds the records of a .jsonl file or a table, and reads each as texts or as a chat.
// 2. `RecordEncoder` turns each into tokens, and marks those to learn.
// 3. This file cuts them to the context, leaves out what has nothing to learn, and packs the rest.
// 4. `record_dataset` pads them into batches.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/base/random.h"
#include "framework/io/file_error.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/text/packed_ids.h"
#include "models/data/text/record_encoder.h"
#include "models/data/text/token_records.h"

namespace graft {
namespace {

// So many tell the loss well enough, and each costs time in every validation.
constexpr double most_usual_held_out_records = 200;

/// Records to which the same thing happened.
struct Tally {
  int64_t count = 0;
  int64_t first_line = 0;

  void add(int64_t line) {
    if (count++ == 0) first_line = line;
  }
};

class RecordPacker {
 public:
  RecordPacker(const RecordFile& file, size_t text_bytes, const Preprocessing& model)
      : file_(file), context_(model.input_dims.at(0)), ids_(model.outputs, text_bytes) {}

  void add_to_learn(size_t record, const EncodedRecord& encoded) {
    const int64_t line = file_.line(record);
    const auto tokens = std::ssize(encoded.ids);
    if (encoded.lacks_answer || learnt_end(encoded, tokens) == 0) return empty_.add(line);
    if (encoded.spells_end_mark) spelling_end_mark_.add(line);
    if (tokens > context_) cut_.add(line);
    const int64_t end = learnt_end(encoded, std::min(tokens, context_));
    if (end == 0) return cut_to_nothing_.add(line);

    for (int64_t token = 1; token < end; ++token) {
      if (encoded.is_learnt[token] != encoded.is_learnt[token - 1])
        fingerprint_ = random_bits(fingerprint_, ids_.count() + token);
    }
    is_learnt_.insert(is_learnt_.end(), encoded.is_learnt.begin(), encoded.is_learnt.begin() + end);
    add(std::span(encoded.ids).first(end));
  }

  // A prompt keeps its end, which the answer follows.
  void add_prompt(size_t record, const EncodedRecord& encoded) {
    if (encoded.ids.empty()) throw Error("has no text to continue");
    if (std::ssize(encoded.ids) > context_) cut_.add(file_.line(record));
    add(std::span(encoded.ids).last(std::min(std::ssize(encoded.ids), context_)));
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes;
    if (file_.header_line() > 1)
      notes.push_back(text(file_.name(), ": the table starts on line ", file_.header_line()));
    const auto note = [&](const Tally& tally, const std::string& fate) {
      if (tally.count == 0) return;
      notes.push_back(text(file_.name(), ": ", tally.count, " of ", file_.size(), " records ", fate,
                           " (the first on line ", tally.first_line, ')'));
    };
    note(cut_, text("are longer than ", context_, " tokens, and are cut; ", option_text("context"),
                    " sets that limit"));
    note(cut_to_nothing_, "are cut down to no answer, and are left out");
    note(empty_, "have no answer or text to learn, and are left out");
    note(spelling_end_mark_,
         "spell the model's end mark, which stays text; Graft adds the marks itself, so give a chat as "
         "'messages', without them");
    return notes;
  }

  Data finish(Preprocessing preprocessing, DataOptions options) {
    const int64_t kept = std::ssize(starts_) - 1;
    if (kept == 0)
      throw Error(text(file_.name(), ": has no record to learn from\n  ", join(notes(), "\n  ")));
    const auto records = static_cast<double>(kept);
    if (!options.valid_fraction) {
      const double share = std::min(options.valid_share(), most_usual_held_out_records / records);
      options.valid_fraction = kept > 1 ? share : 0;
    }

    TokenRecords packed{
        .ids = ids_.take(file_.name()), .starts = std::move(starts_), .is_learnt = std::move(is_learnt_)};
    const uint64_t fingerprint = fingerprint_of(packed.ids, fingerprint_);
    const SharedDataset whole = record_dataset(std::move(packed), context_);
    Data data = for_purpose(whole, std::move(preprocessing), fingerprint, options);
    data.longest = longest_;
    data.notes = notes();
    return data;
  }

 private:
  /// Where the tokens to learn end among the first ones, or 0 if there are none. What follows them changes no
  /// loss. A record's first token cannot be learnt, as nothing comes before it.
  static int64_t learnt_end(const EncodedRecord& encoded, int64_t tokens) {
    while (tokens > 1 && !encoded.is_learnt[tokens - 1]) --tokens;
    return tokens > 1 ? tokens : 0;
  }

  void add(std::span<const int32_t> ids) {
    ids_.append(ids);
    starts_.push_back(ids_.count());
    longest_ = std::max(longest_, std::ssize(ids));
    fingerprint_ = random_bits(fingerprint_, ids.size());
  }

  const RecordFile& file_;
  int64_t context_;
  PackedIds ids_;
  std::vector<int64_t> starts_{0};
  std::vector<bool> is_learnt_;
  int64_t longest_ = 0;
  uint64_t fingerprint_ = 0;  ///< Of where the records, and the tokens to learn, start and end.
  Tally cut_;
  Tally cut_to_nothing_;
  Tally empty_;
  Tally spelling_end_mark_;
};

}  // namespace

Data open_records(const Blob& blob, SourceKind kind, const DataOptions& options) {
  if (options.text.size() > 1)
    throw Error(text("a language model reads one text, not a pair; name the answer's column with ",
                     option_text("response")));
  Preprocessing preprocessing = options.preprocessing.value();
  if (options.context) preprocessing.input_dims = {*options.context};
  if (preprocessing.input_dims.size() != 1 || preprocessing.input_dims[0] < 2)
    throw file_error(blob.name(), "a record needs a context of at least 2 tokens");

  const RecordFile file(blob, kind, options);
  preprocessing.tokenized = file.columns();
  RecordPacker packer(file, blob.bytes().size(), preprocessing);
  RecordEncoder(options).encode_each(file, [&](size_t record, const EncodedRecord& encoded) {
    if (options.purpose == Purpose::predict) {
      packer.add_prompt(record, encoded);
    } else {
      packer.add_to_learn(record, encoded);
    }
  });
  return packer.finish(std::move(preprocessing), options);
}

}  // namespace graft
