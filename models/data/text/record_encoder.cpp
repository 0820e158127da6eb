#include "models/data/text/record_encoder.h"

#include <algorithm>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/runtime/threads.h"
#include "models/data/detail/tasks.h"
#include "models/data/text/json_records.h"
#include "models/data/text/model_text.h"

namespace graft {
namespace {

constexpr size_t bytes_in_a_task = size_t{16} << 10;  // Enough to outweigh handing it to a thread.
constexpr size_t tasks_for_each_thread = 64;          // In a round, so that the threads end it together.

/// Where the next round's tasks start, and then where the last one ends.
std::vector<size_t> task_bounds(const RecordFile& file, size_t first, int threads) {
  std::vector<size_t> bounds{first};
  size_t bytes = 0;
  for (size_t record = first; record < file.size() && bounds.size() <= tasks_for_each_thread * threads;) {
    bytes += file.bytes(record++) + 1;
    if (bytes < bytes_in_a_task && record < file.size()) continue;
    bounds.push_back(record);
    bytes = 0;
  }
  return bounds;
}

template <class Work>
void naming_the_line(const RecordFile& file, size_t record, const Work& work) {
  try {
    work();
  } catch (const Error& fault) {
    throw file_error(file.name(), "line ", file.line(record), ": ", fault.what());
  }
}

}  // namespace

RecordEncoder::RecordEncoder(const DataOptions& options)
    : model_(options.model),
      purpose_(options.purpose),
      threads_(runtime::thread_count(options.threads)),
      tokenizer_(tokenizer_of(options.preprocessing.value().files, model_)),
      end_mark_(end_mark_of(options.preprocessing->files, model_, tokenizer_)) {
  try {
    chat_template_ = chat_template_of(options.preprocessing->files, model_);
  } catch (const Error&) {
    template_fault_ = std::current_exception();
  }
}

void RecordEncoder::encode_each(const RecordFile& file,
                                const std::function<void(size_t, const EncodedRecord&)>& take) const {
  for (size_t first = 0; first < file.size();) {
    const std::vector<size_t> bounds = task_bounds(file, first, threads_);
    std::vector<EncodedRecord> encoded(bounds.back() - first);
    run_tasks(bounds.size() - 1, threads_, [&](size_t task) {
      for (size_t record = bounds[task]; record < bounds[task + 1]; ++record)
        naming_the_line(file, record, [&] { encoded[record - first] = encode(file.read(record)); });
    });
    for (size_t record = first; record < bounds.back(); ++record)
      naming_the_line(file, record, [&] { take(record, encoded[record - first]); });
    first = bounds.back();
  }
}

EncodedRecord RecordEncoder::encode(TextRecord record) const {
  const auto spells = [&](std::string_view words) { return spells_end_mark(tokenizer_, words, end_mark_); };
  const bool spells_mark = std::ranges::any_of(record.texts, spells) ||
                           (record.response && spells(*record.response)) ||
                           std::ranges::any_of(record.messages, spells, &ChatMessage::content);
  EncodedRecord encoded = encode_by_form(std::move(record));
  encoded.spells_end_mark = spells_mark;
  return encoded;
}

EncodedRecord RecordEncoder::encode_by_form(TextRecord record) const {
  if (!record.messages.empty()) return encode_messages(std::move(record));
  if (record.texts.size() > 1 || !record.is_question) return encode_texts(record);

  const bool lacks_answer = record.response && is_blank_text(*record.response);
  EncodedRecord encoded;
  if (has_template()) {
    record.messages.push_back({.role = "user", .content = std::move(record.texts[0])});
    if (record.response)
      record.messages.push_back({.role = "assistant", .content = std::move(*record.response)});
    encoded = encode_messages(std::move(record));
  } else {
    encoded = encode_answered_text(record);
  }
  encoded.lacks_answer = lacks_answer;
  return encoded;
}

EncodedRecord RecordEncoder::encode_texts(const TextRecord& record) const {
  const std::vector<std::string>& texts = record.texts;
  if (texts.size() > 1) return {.ids = tokenizer_.encode_pair(texts[0], texts[1]).ids};
  if (purpose_ == Purpose::tokenize) return {.ids = tokenizer_.encode(texts[0])};
  EncodedRecord encoded{.ids = encode_open_text(tokenizer_, texts[0], end_mark_)};
  if (purpose_ == Purpose::predict) return encoded;

  // Without it, a model would never learn to stop, as no text can spell it. It is a target, and no input.
  if (end_mark_) encoded.ids.push_back(*end_mark_);
  encoded.is_learnt.assign(encoded.ids.size(), true);
  encoded.lacks_answer = is_blank_text(texts[0]);
  return encoded;
}

// Each is encoded alone, so that the question has the tokens that it will have as a prompt.
EncodedRecord RecordEncoder::encode_answered_text(const TextRecord& record) const {
  EncodedRecord encoded{.ids = encode_open_text(tokenizer_, record.texts[0], end_mark_)};
  std::vector<int32_t>& ids = encoded.ids;
  if (!record.response) return encoded;

  if (!end_mark_) throw Error(text(model_, " names no token to end an answer with, such as an eos_token"));
  encoded.is_learnt.assign(ids.size(), false);
  const std::vector<int32_t> answer = tokenizer_.encode(*record.response, {.post_process = false});
  ids.insert(ids.end(), answer.begin(), answer.end());
  ids.push_back(*end_mark_);
  encoded.is_learnt.resize(ids.size(), true);
  return encoded;
}

EncodedRecord RecordEncoder::encode_messages(TextRecord record) const {
  if (template_fault_) std::rethrow_exception(template_fault_);
  if (!chat_template_) {
    throw Error(text("is a chat, and ", model_,
                     " has no chat template; take a model that is tuned to chat, or give 'prompt' and "
                     "'completion' as texts"));
  }
  std::vector<ChatMessage>& messages = record.messages;
  if (purpose_ == Purpose::predict) {
    while (!messages.empty() && messages.back().role == "assistant") messages.pop_back();
    if (messages.empty()) throw Error("has no turn for the assistant to answer");
    return {.ids = encode_prompt(tokenizer_, *chat_template_, messages, record.chat)};
  }

  const bool has_answer = std::ranges::count(messages, "assistant", &ChatMessage::role) > 0;
  if (!has_answer && purpose_ != Purpose::tokenize)
    throw Error("has no message with the role 'assistant', so there is nothing to learn");
  const RenderedChat chat = chat_template_->render(messages, record.chat);
  const auto answers = std::span(chat.to_learn).subspan(std::min(record.given_turns, chat.to_learn.size()));
  EncodedChat encoded = tokenizer_.encode_chat(chat.text, chat.from_template, answers);
  return {.ids = std::move(encoded.ids), .is_learnt = std::move(encoded.marked)};
}

}  // namespace graft
