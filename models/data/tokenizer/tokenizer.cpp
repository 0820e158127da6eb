#include "models/data/tokenizer/tokenizer.h"

#include <algorithm>

#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/runtime/threads.h"
#include "models/data/detail/tasks.h"
#include "models/data/tokenizer/cuts.h"
#include "models/data/tokenizer/encoder.h"
#include "models/data/tokenizer/pipeline.h"
#include "models/data/tokenizer/utf8.h"

namespace graft {
namespace tokenization {
namespace {

using TakeIds = std::function<void(std::span<const int32_t>)>;

constexpr size_t parts_per_thread = 32;                  // At a time: 2 MiB of text.
constexpr size_t batch_task_size = size_t{16} << 10;     // Bytes of short texts that a thread takes at once.
constexpr size_t longest_in_a_task = size_t{256} << 10;  // A longer text gets all the threads.

/// Puts the file's name before the message of any error in `work`.
template <class Work>
auto naming_the_file(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw file_error(name, error.what());
  }
}

/// A caller's text, with what to call it in an error.
struct NamedText {
  std::string_view bytes;
  std::string_view name = "the text";
  std::optional<size_t> index;  ///< In a batch.

  /// Throws unless the range is UTF-8.
  Piece checked(TextRange range) const {
    const std::string_view part = bytes.substr(range.begin, range.end - range.begin);
    if (const std::optional<size_t> invalid = first_invalid_byte(part)) {
      const size_t place = range.begin + *invalid;
      throw Error(text(index ? text("texts[", *index, ']') : name, " is not UTF-8 at byte ", place,
                       ", in line ", std::ranges::count(bytes.substr(0, place), '\n') + 1));
    }
    return {.text = part, .start = range.begin == 0 ? Start::of_text : Start::at_cut};
  }

  Piece checked() const { return checked({.begin = 0, .end = bytes.size()}); }
};

void encode_long_text(const Pipeline& pipeline, const NamedText& source, const EncodeOptions& options,
                      const TakeIds& take) {
  const int threads = runtime::thread_count(options.threads);
  if (options.post_process) take(pipeline.post_processor.before());
  for (size_t done = 0; done < source.bytes.size();) {
    std::vector<TextRange> parts;
    while (done < source.bytes.size() && parts.size() < parts_per_thread * threads) {
      const size_t end =
          naming_the_file(pipeline.name, [&] { return end_of_part(pipeline, source.bytes, done); });
      parts.push_back({.begin = done, .end = end});
      done = end;
    }
    std::vector<std::vector<int32_t>> ids(parts.size());
    run_tasks(parts.size(), threads, [&](size_t part) {
      const Piece piece = source.checked(parts[part]);
      std::vector<int32_t> own;  // Neighbours in `ids` share a cache line.
      naming_the_file(pipeline.name, [&] { Encoder(pipeline).append_ids(piece, own); });
      ids[part] = std::move(own);
    });
    for (const std::vector<int32_t>& part : ids) take(part);
  }
  if (options.post_process) take(pipeline.post_processor.after());
}

std::vector<int32_t> ids_of_long_text(const Pipeline& pipeline, const NamedText& source,
                                      const EncodeOptions& options) {
  std::vector<int32_t> ids;
  encode_long_text(pipeline, source, options,
                   [&](std::span<const int32_t> part) { ids.insert(ids.end(), part.begin(), part.end()); });
  return ids;
}

/// Runs of texts that are each about one task's work.
std::vector<size_t> task_starts(std::span<const std::string_view> texts) {
  std::vector<size_t> starts;
  size_t bytes = batch_task_size;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (bytes >= batch_task_size) {
      starts.push_back(i);
      bytes = 0;
    }
    bytes += texts[i].size() + 1;
  }
  starts.push_back(texts.size());
  return starts;
}

void add_tag(std::string& tags, std::span<const TextRange> ranges, char tag, std::string_view list) {
  size_t done = 0;
  for (const TextRange& range : ranges) {
    if (range.begin < done || range.end < range.begin || range.end > tags.size())
      throw Error(text("encode_chat: the ranges of `", list,
                       "` must be in order, apart and inside the text's ", tags.size(),
                       " bytes, but one is from ", range.begin, " to ", range.end));
    for (size_t at = range.begin; at < range.end; ++at) tags[at] = static_cast<char>(tags[at] | tag);
    done = range.end;
  }
}

const Vocabulary::Entry& entry_of(const Pipeline& pipeline, int32_t id) {
  const int32_t size = pipeline.vocabulary.size();
  if (id < 0 || id >= size)
    throw file_error(pipeline.name, "has no id ", id, "; its ids are from 0 to ", size - 1);
  return pipeline.vocabulary.entry(id);
}

}  // namespace
}  // namespace tokenization

Tokenizer::Tokenizer(std::shared_ptr<const tokenization::Pipeline> pipeline)
    : pipeline_(std::move(pipeline)) {}

Tokenizer Tokenizer::from_file(const std::string& path) {
  const Blob file = Blob::map_file(path);
  tokenization::naming_the_file(path, [&] { tokenization::JsonTree::check_size(file.bytes()); });
  return from_json(std::string(file.bytes()), path);
}

Tokenizer Tokenizer::from_json(std::string json, const std::string& name) {
  return tokenization::naming_the_file(name, [&] {
    const tokenization::JsonTree tree(json);
    return Tokenizer(std::make_shared<const tokenization::Pipeline>(tree.root(), name, std::move(json)));
  });
}

std::string_view Tokenizer::json() const { return pipeline_->json; }

std::vector<int32_t> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return tokenization::ids_of_long_text(*pipeline_, {.bytes = text}, options);
}

EncodedPair Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                   const EncodeOptions& options) const {
  const EncodeOptions bare{.post_process = false, .threads = options.threads};
  const auto first_ids =
      tokenization::ids_of_long_text(*pipeline_, {.bytes = first, .name = "the first text"}, bare);
  const auto second_ids =
      tokenization::ids_of_long_text(*pipeline_, {.bytes = second, .name = "the second text"}, bare);
  return pipeline_->post_processor.join(first_ids, second_ids, options.post_process);
}

FittedText Tokenizer::encode_to_fit(size_t most_tokens, std::string_view first,
                                    std::optional<std::string_view> second) const {
  const EncodeOptions bare{.post_process = false};
  const std::vector<int32_t> first_ids = encode(first, bare);
  if (!second) return pipeline_->post_processor.fit(first_ids, most_tokens);
  return pipeline_->post_processor.fit(first_ids, encode(*second, bare), most_tokens);
}

std::vector<std::vector<int32_t>> Tokenizer::encode_batch(std::span<const std::string_view> texts,
                                                          const EncodeOptions& options) const {
  using namespace tokenization;
  const std::span<const int32_t> none;
  const auto before = options.post_process ? pipeline_->post_processor.before() : none;
  const auto after = options.post_process ? pipeline_->post_processor.after() : none;
  std::vector<std::vector<int32_t>> batch(texts.size());

  const std::vector<size_t> starts = task_starts(texts);
  run_tasks(starts.size() - 1, runtime::thread_count(options.threads), [&](size_t task) {
    Encoder encoder(*pipeline_);
    std::vector<int32_t> ids;
    for (size_t i = starts[task]; i < starts[task + 1]; ++i) {
      if (texts[i].size() > longest_in_a_task) continue;
      const Piece piece = NamedText{.bytes = texts[i], .index = i}.checked();
      ids.assign(before.begin(), before.end());
      naming_the_file(pipeline_->name, [&] { encoder.append_ids(piece, ids); });
      ids.insert(ids.end(), after.begin(), after.end());
      batch[i] = ids;
    }
  });
  for (size_t i = 0; i < texts.size(); ++i) {
    if (texts[i].size() > longest_in_a_task)
      batch[i] = ids_of_long_text(*pipeline_, {.bytes = texts[i], .index = i}, options);
  }
  return batch;
}

void Tokenizer::encode_in_parts(std::string_view text,
                                const std::function<void(std::span<const int32_t>)>& take,
                                const EncodeOptions& options) const {
  tokenization::encode_long_text(*pipeline_, {.bytes = text}, options, [&](std::span<const int32_t> ids) {
    if (!ids.empty()) take(ids);
  });
}

EncodedChat Tokenizer::encode_chat(std::string_view text, std::span<const TextRange> from_template,
                                   std::span<const TextRange> marked) const {
  using namespace tokenization;
  Piece piece = NamedText{.bytes = text}.checked();
  std::string tags(text.size(), 0);
  add_tag(tags, from_template, template_tag, "from_template");
  add_tag(tags, marked, marked_tag, "marked");
  piece.tags = tags.data();
  return naming_the_file(pipeline_->name, [&] { return Encoder(*pipeline_).encode_tagged(piece); });
}

std::string Tokenizer::decode(std::span<const int32_t> ids, const DecodeOptions& options) const {
  StreamDecoder stream(*this, options);
  std::string decoded;
  for (const int32_t id : ids) decoded += stream.push(id);
  decoded += stream.finish();
  return decoded;
}

int32_t Tokenizer::size() const { return pipeline_->vocabulary.size(); }

std::optional<int32_t> Tokenizer::id(std::string_view token) const {
  const int32_t found = pipeline_->vocabulary.find(token);
  if (found == tokenization::no_token) return std::nullopt;
  return found;
}

std::string_view Tokenizer::token(int32_t id) const {
  return kind(id) == TokenKind::unused ? "" : pipeline_->vocabulary.token(id);
}

TokenKind Tokenizer::kind(int32_t id) const { return tokenization::entry_of(*pipeline_, id).kind; }

double Tokenizer::score(int32_t id) const { return tokenization::entry_of(*pipeline_, id).score; }

TokenizerModel Tokenizer::model() const { return pipeline_->model->kind(); }

std::span<const std::pair<int32_t, int32_t>> Tokenizer::merges() const { return pipeline_->model->merges(); }

StreamDecoder::StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options)
    : tokenizer_(std::move(tokenizer)), options_(options) {}

std::string StreamDecoder::push(int32_t id) {
  const tokenization::Pipeline& pipeline = *tokenizer_.pipeline_;
  if (!pipeline.vocabulary.has(id)) return "";
  if (options_.skip_special && pipeline.vocabulary.entry(id).is_special) return "";
  const auto& respelt = pipeline.added_tokens.normalized_spellings;
  const auto found = respelt.find(id);
  const std::string_view token = found == respelt.end() ? pipeline.vocabulary.token(id) : found->second;
  return tokenization::naming_the_file(pipeline.name, [&] { return pipeline.decoder.push(token, states_); });
}

std::string StreamDecoder::finish() {
  const tokenization::Pipeline& pipeline = *tokenizer_.pipeline_;
  return tokenization::naming_the_file(pipeline.name, [&] { return pipeline.decoder.finish(states_); });
}

}  // namespace graft
