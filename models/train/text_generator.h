#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/error.h"
#include "models/data/chat/chat_template.h"
#include "models/data/preprocessing.h"
#include "models/data/tokenizer/tokenizer.h"
#include "models/families/generator.h"
#include "models/train/generation_config.h"
#include "models/train/trained_model.h"

namespace graft {

/// `GenerateOptions` explains the sampling. What is left out is as the model's generation_config.json says.
/// If that asks for no sampling, and none of `temperature`, `top_k`, `top_p` and `seed` is given, an answer
/// in a chat takes the likeliest tokens.
struct TextOptions {
  std::optional<int64_t> tokens;  ///< The most to add: by default 200 to a text, and 2048 in an answer.
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> repetition_penalty;
  std::optional<uint64_t> seed;
  std::optional<int64_t> batch;  ///< The most texts that `complete_all` and `answer_all` write at once.
  ChatOptions chat;
  /// Called with the new text as it comes, in whole characters. Generation stops if it returns false.
  std::function<bool(std::string_view text)> on_text;
};

/// `sampling` with those of its options replaced that `choices` gives.
GenerateOptions with_choices(GenerateOptions sampling, const TextOptions& choices);

/// Whether the model has a tokenizer or was trained on characters. Any other reads only token ids.
bool reads_text(const Model& model, const Preprocessing& preprocessing);

struct GeneratedText {
  std::string text;             ///< Without the prompt, special tokens and the end mark.
  std::vector<int32_t> tokens;  ///< With the end mark, if one came.
  bool has_ended = false;       ///< Whether the model ended it, and not the limit on tokens or `on_text`.
  int64_t unread = 0;           ///< The prompt's first tokens, for which the model's window had no room.
};

/// Text from a language model that `reads_text`. It stops at the end
/// marks that generation_config.json, config.json, the tokenizer's files and the chat template name.
class TextGenerator {
 public:
  // The model must outlive it. Errors call the model `name`.

  explicit TextGenerator(const TrainedModel& trained, const std::string& name = "the model");
  /// For the model of a `Job`, with `job.data().preprocessing`.
  TextGenerator(const Model& model, const Preprocessing& preprocessing,
                const std::string& name = "the model");

  /// What follows the prompt.
  GeneratedText complete(std::string_view prompt, const TextOptions& options = {});

  /// The assistant's next turn. Throws if the model has no chat template, or if the chat is longer than its
  /// window.
  GeneratedText answer(std::span<const ChatMessage> messages, const TextOptions& options = {});
  /// The same for a chat of one turn of the user.
  GeneratedText answer(std::string_view question, const TextOptions& options = {});
  /// The same for a prompt that is encoded already. The text starts afresh, as an answer's does.
  GeneratedText answer_tokens(std::span<const int32_t> prompt, const TextOptions& options = {});

  // The same for each of several prompts, a batch at a time; see `Generator::generate_all`. They take no
  // `on_text`, but call `on_result` with each text as soon as it and all before it are finished.

  using OnResult = std::function<void(const GeneratedText&)>;
  std::vector<GeneratedText> complete_all(std::span<const std::string> prompts,
                                          const TextOptions& options = {}, const OnResult& on_result = {});
  std::vector<GeneratedText> answer_all(std::span<const std::string> questions,
                                        const TextOptions& options = {}, const OnResult& on_result = {});
  std::vector<GeneratedText> answer_all(std::span<const std::vector<int32_t>> encoded_prompts,
                                        const TextOptions& options = {}, const OnResult& on_result = {});

  bool can_chat() const { return chat_template_.has_value(); }

 private:
  friend class Conversation;

  void require_chat_template() const;
  std::vector<int32_t> encode_text(std::string_view prompt) const;
  /// Throws if they leave no room for an answer.
  void require_room(std::span<const int32_t> prompt) const;
  std::vector<int32_t> encode_messages(std::span<const ChatMessage> messages,
                                       const ChatOptions& options) const;

  /// Whether the new text goes on from the prompt's, or answers it.
  enum class Turn : bool { same, next };
  GenerateOptions sampling_for(const TextOptions& options, Turn turn) const;
  GeneratedText write(std::span<const int32_t> prompt, GenerateOptions sampling, const TextOptions& options,
                      Turn turn);
  std::vector<GeneratedText> write_all(std::span<const std::vector<int32_t>> prompts,
                                       const TextOptions& options, Turn turn, const OnResult& on_result);

  class ContinuingDecoder;
  class Transcript;

  std::string name_;
  Generator generator_;
  std::optional<Tokenizer> tokenizer_;
  std::optional<int32_t> end_of_text_;
  std::optional<ChatTemplate> chat_template_;
  std::optional<Error> template_fault_;  // A template that cannot be read does not stop plain text.
  std::vector<std::string> characters_;  // Of a model without a tokenizer.
  GenerationConfig config_;
};

}  // namespace graft
