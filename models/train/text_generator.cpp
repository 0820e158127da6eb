#include "models/train/text_generator.h"

#include <algorithm>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/data/text/model_text.h"

namespace graft {
namespace {

// An answer usually ends by itself. This only stops a model that repeats itself for ever.
constexpr int64_t longest_answer = 2048;

constexpr DecodeOptions without_special{.skip_special = true};

}  // namespace

/// Decodes the tokens that follow a prompt. Many decoders treat a text's first token differently, so this
/// one sees the prompt too.
class TextGenerator::ContinuingDecoder {
 public:
  ContinuingDecoder(const Tokenizer& tokenizer, std::span<const int32_t> prompt)
      : decoder_(tokenizer, without_special) {
    for (const int32_t token : prompt) decoder_.push(token);
    const std::string held = StreamDecoder(decoder_).finish();
    for (std::string_view rest = held; !rest.empty(); take_character(rest)) ++held_of_prompt_;
  }

  std::string push(int32_t token) { return without_prompt(decoder_.push(token)); }
  std::string finish() { return without_prompt(decoder_.finish()); }

 private:
  std::string without_prompt(std::string_view decoded) {
    for (; held_of_prompt_ > 0 && !decoded.empty(); --held_of_prompt_) take_character(decoded);
    return std::string(decoded);
  }

  StreamDecoder decoder_;
  int64_t held_of_prompt_ = 0;  // Its last characters, which the decoder has yet to give.
};

GenerateOptions with_choices(GenerateOptions sampling, const TextOptions& choices) {
  sampling.tokens = choices.tokens.value_or(sampling.tokens);
  sampling.temperature = choices.temperature.value_or(sampling.temperature);
  sampling.top_k = choices.top_k.value_or(sampling.top_k);
  sampling.top_p = choices.top_p.value_or(sampling.top_p);
  sampling.repetition_penalty = choices.repetition_penalty.value_or(sampling.repetition_penalty);
  sampling.seed = choices.seed.value_or(sampling.seed);
  sampling.batch = choices.batch.value_or(sampling.batch);
  return sampling;
}

bool reads_text(const Model& model, const Preprocessing& preprocessing) {
  return has_tokenizer(preprocessing.files) ||
         std::ssize(preprocessing.vocabulary) == model.settings().outputs;
}

TextGenerator::TextGenerator(const TrainedModel& trained, const std::string& name)
    : TextGenerator(trained.model(), trained.preprocessing(), name) {}

TextGenerator::TextGenerator(const Model& model, const Preprocessing& preprocessing, const std::string& name)
    : name_(name), generator_(model), config_(read_generation_config(preprocessing.files, name)) {
  if (!reads_text(model, preprocessing)) throw file_error(name, "reads token ids and has no tokenizer");
  if (!has_tokenizer(preprocessing.files)) {
    characters_ = preprocessing.vocabulary;
    return;
  }
  tokenizer_ = tokenizer_of(preprocessing.files, name);
  try {
    chat_template_ = chat_template_of(preprocessing.files, name);
  } catch (const Error& fault) {
    template_fault_ = fault;
  }

  config_.options.end_marks = end_marks_of(preprocessing.files, name, *tokenizer_, chat_template_);
  end_of_text_ = end_mark_of(preprocessing.files, name, *tokenizer_);
  // A model without a start mark has seen texts begin after the end of others.
  if (!config_.start_mark) config_.start_mark = end_of_text_;
  // To read a long window anew for each token would take seconds a token.
  config_.options.slide = std::max<int64_t>(generator_.window().value_or(0) / 2, 1);
}

std::vector<int32_t> TextGenerator::encode_text(std::string_view prompt) const {
  if (!tokenizer_) {
    const std::string name = option_text("prompt");
    const std::string words = read_text(Blob(name, std::string(prompt)));
    if (words.empty()) return {0};  // In most texts, the line end.
    return encode_characters(words, characters_, name);
  }
  std::vector<int32_t> tokens = encode_open_text(*tokenizer_, prompt, end_of_text_);
  if (tokens.empty() && config_.start_mark) tokens.push_back(*config_.start_mark);
  return tokens;
}

void TextGenerator::require_chat_template() const {
  if (template_fault_) throw Error(*template_fault_);
  if (!can_chat()) throw file_error(name_, "has no chat template, so it can only continue a text");
}

std::vector<int32_t> TextGenerator::encode_messages(std::span<const ChatMessage> messages,
                                                    const ChatOptions& options) const {
  require_chat_template();
  return encode_prompt(*tokenizer_, *chat_template_, messages, options);
}

void TextGenerator::require_room(std::span<const int32_t> prompt) const {
  const std::optional<int64_t> window = generator_.window();
  if (!window || std::ssize(prompt) <= *window) return;
  throw file_error(name_, "reads at most ", *window, " tokens, and the chat has ", prompt.size());
}

GenerateOptions TextGenerator::sampling_for(const TextOptions& options, Turn turn) const {
  GenerateOptions sampling = config_.options;
  if (turn == Turn::next) {
    sampling.tokens = longest_answer;
    const bool samples = config_.samples || options.top_k || options.top_p || options.seed;
    if (!samples) sampling.temperature = 0;
  }
  return with_choices(sampling, options);
}

/// Turns the tokens that follow one prompt into text, as they come.
class TextGenerator::Transcript {
 public:
  Transcript(const TextGenerator& owner, std::span<const int32_t> prompt, Turn turn,
             const TextOptions& options)
      : owner_(owner), options_(options) {
    if (owner.tokenizer_) decoder_.emplace(*owner.tokenizer_, turn == Turn::same ? prompt : prompt.first(0));
    const int64_t room = owner.generator_.window().value_or(std::ssize(prompt));
    result_.unread = std::max<int64_t>(std::ssize(prompt) - room, 0);
  }

  /// Gives whether more is wanted.
  bool add(int32_t token) {
    result_.tokens.push_back(token);
    result_.has_ended = std::ranges::count(owner_.config_.options.end_marks, token) > 0;
    if (!result_.has_ended) add_text(decoder_ ? decoder_->push(token) : owner_.characters_[token]);
    return is_wanted_;
  }

  GeneratedText finish() && {
    if (decoder_ && is_wanted_) add_text(decoder_->finish());
    return std::move(result_);
  }

 private:
  void add_text(const std::string& piece) {
    result_.text += piece;
    if (options_.on_text && !piece.empty()) is_wanted_ = options_.on_text(piece);
  }

  const TextGenerator& owner_;
  const TextOptions& options_;
  std::optional<ContinuingDecoder> decoder_;
  GeneratedText result_;
  bool is_wanted_ = true;
};

GeneratedText TextGenerator::write(std::span<const int32_t> prompt, GenerateOptions sampling,
                                   const TextOptions& options, Turn turn) {
  Transcript transcript(*this, prompt, turn, options);
  sampling.on_token = [&](int32_t token) { return transcript.add(token); };
  generator_.generate(prompt, sampling);
  return std::move(transcript).finish();
}

std::vector<GeneratedText> TextGenerator::write_all(std::span<const std::vector<int32_t>> prompts,
                                                    const TextOptions& options, Turn turn,
                                                    const OnResult& on_result) {
  if (options.on_text) throw Error("generate: on_text follows one text, and cannot be given for several");
  std::vector<GeneratedText> results;
  generator_.generate_all(prompts, sampling_for(options, turn), [&](std::span<const int32_t> tokens) {
    Transcript transcript(*this, prompts[results.size()], turn, options);
    for (const int32_t token : tokens) transcript.add(token);
    results.push_back(std::move(transcript).finish());
    if (on_result) on_result(results.back());
  });
  return results;
}

GeneratedText TextGenerator::complete(std::string_view prompt, const TextOptions& options) {
  return write(encode_text(prompt), sampling_for(options, Turn::same), options, Turn::same);
}

GeneratedText TextGenerator::answer(std::span<const ChatMessage> messages, const TextOptions& options) {
  const std::vector<int32_t> prompt = encode_messages(messages, options.chat);
  require_room(prompt);
  return answer_tokens(prompt, options);
}

GeneratedText TextGenerator::answer(std::string_view question, const TextOptions& options) {
  const ChatMessage turn{.role = "user", .content = std::string(question)};
  return answer(std::span(&turn, 1), options);
}

GeneratedText TextGenerator::answer_tokens(std::span<const int32_t> prompt, const TextOptions& options) {
  return write(prompt, sampling_for(options, Turn::next), options, Turn::next);
}

std::vector<GeneratedText> TextGenerator::complete_all(std::span<const std::string> prompts,
                                                       const TextOptions& options,
                                                       const OnResult& on_result) {
  std::vector<std::vector<int32_t>> encoded;
  for (const std::string& prompt : prompts) encoded.push_back(encode_text(prompt));
  return write_all(encoded, options, Turn::same, on_result);
}

std::vector<GeneratedText> TextGenerator::answer_all(std::span<const std::string> questions,
                                                     const TextOptions& options, const OnResult& on_result) {
  std::vector<std::vector<int32_t>> encoded;
  for (const std::string& question : questions) {
    const ChatMessage turn{.role = "user", .content = question};
    require_room(encoded.emplace_back(encode_messages(std::span(&turn, 1), options.chat)));
  }
  return answer_all(encoded, options, on_result);
}

std::vector<GeneratedText> TextGenerator::answer_all(std::span<const std::vector<int32_t>> encoded_prompts,
                                                     const TextOptions& options, const OnResult& on_result) {
  return write_all(encoded_prompts, options, Turn::next, on_result);
}

}  // namespace graft
