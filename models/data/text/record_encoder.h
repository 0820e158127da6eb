#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "models/data/text/record_file.h"

namespace graft {

struct EncodedRecord {
  std::vector<int32_t> ids;
  std::vector<bool> is_learnt;  ///< For each id. Empty for a prompt, or to tokenize a text.
  bool lacks_answer = false;    ///< Whether its response, or its only text, is blank.
  bool spells_end_mark = false;
};

/// Turns records into a model's tokens. To predict, these are the prompt that the model is to answer.
class RecordEncoder {
 public:
  /// Throws unless the options' preprocessing has a tokenizer.
  explicit RecordEncoder(const DataOptions& options);

  /// Encodes the file's records on the options' threads, a few megabytes at a time, and hands them to `take`
  /// in order, on the calling thread. Every error, also one from `take`, names the file and the line.
  void encode_each(const RecordFile& file,
                   const std::function<void(size_t record, const EncodedRecord&)>& take) const;

 private:
  EncodedRecord encode(TextRecord record) const;
  EncodedRecord encode_by_form(TextRecord record) const;
  EncodedRecord encode_texts(const TextRecord& record) const;
  EncodedRecord encode_answered_text(const TextRecord& record) const;
  EncodedRecord encode_messages(TextRecord record) const;
  bool has_template() const { return chat_template_ || template_fault_; }

  std::string model_;
  Purpose purpose_;
  int threads_;
  Tokenizer tokenizer_;
  std::optional<int32_t> end_mark_;
  std::optional<ChatTemplate> chat_template_;
  std::exception_ptr template_fault_;  ///< A template that cannot be read stands in the way of chats alone.
};

}  // namespace graft
