#include "models/data/encoder_texts/text_reader.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "framework/runtime/threads.h"
#include "models/data/detail/tasks.h"
#include "models/data/encoder_texts/text_datasets.h"
#include "models/data/text/model_text.h"
#include "models/data/text/packed_ids.h"
#include "models/data/text/tokenizer_settings.h"

namespace graft {
namespace {

constexpr size_t texts_in_a_task = 64;     // Enough to outweigh handing them to a thread.
constexpr size_t texts_in_a_round = 8192;  // Only so many are held unpacked.

size_t bytes_in(std::span<const std::string_view> texts) {
  size_t bytes = 0;
  for (const std::string_view words : texts) bytes += words.size();
  return bytes;
}

// Some tokenizers know more tokens than their model. That does no harm until a text has one of them.
int64_t vocabulary_of(const Preprocessing& model, const std::string& name, const Tokenizer& tokenizer) {
  const auto config = model.files.find("config.json");
  if (config == model.files.end()) return tokenizer.size();
  Settings keys = read_json_object(config->second, name + "/config.json");
  return parse_number<int64_t>(keys["vocab_size"]).value_or(tokenizer.size());
}

class TextPacker {
 public:
  TextPacker(int64_t vocabulary, size_t text_bytes) : ids_(vocabulary, text_bytes) {}

  void add(const FittedText& fitted, bool is_pair) {
    if (fitted.was_cut) cut_.push_back(std::ssize(starts_) - 1);
    ids_.append(fitted.ids);
    // A tokenizer without special tokens makes nothing of an empty text, and a model needs something to read.
    if (fitted.ids.empty()) ids_.append(std::vector<int32_t>{0});
    starts_.push_back(ids_.count());
    for (const int32_t type : fitted.type_ids) types_.push_back(static_cast<uint8_t>(type));
    if (is_pair) types_.resize(ids_.count());
  }

  PackedTexts finish(int64_t limit) {
    return {.ids = ids_.take("the texts"),
            .starts = std::move(starts_),
            .types = std::move(types_),
            .limit = limit,
            .cut = std::move(cut_)};
  }

 private:
  PackedIds ids_;
  std::vector<int64_t> starts_{0};
  std::vector<uint8_t> types_;
  std::vector<int64_t> cut_;
};

}  // namespace

TextReader::TextReader(const Preprocessing& model, const std::string& name, int threads)
    : name_(name),
      tokenizer_(tokenizer_of(model.files, name)),
      vocabulary_(vocabulary_of(model, name, tokenizer_)),
      asks_to_cut_starts_(asks_to_cut_starts(model.files, name)),
      limit_(model.input_dims.size() == 1 ? model.input_dims[0] : 0),
      threads_(runtime::thread_count(threads)) {
  if (!model.is_for_text_encoder() || limit_ < 1) throw file_error(name, "is not a text encoder");
}

PackedTexts TextReader::pack(std::span<const std::string_view> texts,
                             std::span<const std::string_view> seconds) const {
  const bool are_pairs = !seconds.empty();
  if (are_pairs && seconds.size() != texts.size())
    throw Error(text(texts.size(), " first texts and ", seconds.size(), " second ones make no pairs"));
  const auto encode = [&](size_t number) {
    return tokenizer_.encode_to_fit(limit_, texts[number],
                                    are_pairs ? std::optional(seconds[number]) : std::nullopt);
  };

  TextPacker packer(vocabulary_, bytes_in(texts) + bytes_in(seconds));
  for (size_t first = 0; first < texts.size(); first += texts_in_a_round) {
    std::vector<FittedText> round(std::min(texts_in_a_round, texts.size() - first));
    const size_t tasks = (round.size() - 1) / texts_in_a_task + 1;
    run_tasks(tasks, threads_, [&](size_t task) {
      const size_t end = std::min((task + 1) * texts_in_a_task, round.size());
      for (size_t index = task * texts_in_a_task; index < end; ++index) round[index] = encode(first + index);
    });
    for (const FittedText& fitted : round) packer.add(fitted, are_pairs);
  }
  PackedTexts packed = packer.finish(limit_);
  if (asks_to_cut_starts_ && !packed.cut.empty()) {
    throw file_error(
        name_,
        "its tokenizer_config.json has truncation_side 'left', and Graft cuts a text only at its end; ",
        "shorten text ", packed.cut.front() + 1, " and any others of over ", limit_,
        " tokens, or remove that key");
  }
  return packed;
}

SharedDataset TextReader::dataset(std::span<const std::string_view> texts,
                                  std::span<const std::string_view> seconds) const {
  return text_dataset(pack(texts, seconds), /*labels=*/nullptr);
}

}  // namespace graft
