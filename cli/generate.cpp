#include <iostream>
#include <utility>

#include <unistd.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "framework/io/file_error.h"
#include "models/families/listing.h"
#include "models/train/conversation.h"
#include "models/train/generation_config.h"
#include "models/train/precision_notes.h"
#include "models/train/trained_model.h"

namespace graft::cli {
namespace {

bool print_now(std::string_view piece) { return (std::cout << piece).flush().good(); }

/// Prints a prompt and what follows it. The prompt waits for the first piece, so that a refusal leaves the
/// output empty.
class ContinuationPrinter {
 public:
  explicit ContinuationPrinter(std::string prompt) : unprinted_(std::move(prompt)) {}
  bool print(std::string_view piece) { return print_now(text(std::exchange(unprinted_, ""), piece)); }

 private:
  std::string unprinted_;
};

void continue_ids(const GenerateArguments& arguments, const TrainedModel& trained) {
  const GenerationConfig config = read_generation_config(trained.preprocessing().files, arguments.model);
  GenerateOptions sampling = with_choices(config.options, arguments.sampling);
  ContinuationPrinter printer(join(arguments.prompt_ids, ","));
  sampling.on_token = [&](int32_t token) { return printer.print(text(',', token)); };
  Generator(trained.model()).generate(arguments.prompt_ids, sampling);
  printer.print("\n");
}

void continue_text(TextGenerator& generator, const std::string& prompt, TextOptions options) {
  ContinuationPrinter printer(prompt);
  options.on_text = [&](std::string_view piece) { return printer.print(piece); };
  const GeneratedText result = generator.complete(prompt, options);
  printer.print("\n");
  if (result.unread > 0) {
    say(text("note: the model's context had no room for the first ", result.unread, " tokens of the prompt"));
  }
}

void print_answer(Conversation& conversation, const std::string& turn, TextOptions options) {
  const size_t earlier_messages = conversation.messages().size();
  options.on_text = print_now;
  const GeneratedText answer = conversation.say(turn, options);
  print_now("\n");
  if (!answer.has_ended && !options.tokens && std::cout) {
    say(text("note: the answer was cut off after ", answer.tokens.size(), " tokens; --tokens allows more"));
  }
  if (conversation.messages().size() <= earlier_messages) {
    say("note: the model's context was full, so it has forgotten the oldest turns");
  }
}

// The next line that is not blank. A file of questions may come with a byte-order mark and CRLF.
std::optional<std::string> read_turn(bool is_typed) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  while (true) {
    if (is_typed) std::cerr << "> ";
    std::string line;
    if (!std::getline(std::cin, line)) return std::nullopt;
    if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
    if (line.ends_with('\r')) line.pop_back();
    if (line.find_first_not_of(" \t") != std::string::npos) return line;
  }
}

void converse(Conversation& conversation, const TextOptions& options) {
  const bool is_typed = ::isatty(STDIN_FILENO) != 0;
  if (is_typed) say("Each line is a turn. Ctrl-D ends the conversation.");
  while (const std::optional<std::string> turn = read_turn(is_typed)) {
    try {
      print_answer(conversation, *turn, options);
    } catch (const Error& error) {
      if (!is_typed) throw;
      say(text("graft: ", error.what()));  // A person can try another turn, and keeps the chat so far.
    }
    if (!std::cout) return;
  }
  if (is_typed) say("");
}

}  // namespace

void generate(const GenerateArguments& arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const ModelSettings& settings = trained.model().settings();
  if (!settings.is_language_model()) {
    throw file_error(arguments.model, "holds the model ", settings.kind, "; only ",
                     in_words(families_reading(SampleKind::tokens)), " generate text");
  }
  const int64_t tokens = arguments.sampling.tokens.value_or(GenerateOptions{}.tokens);
  say_notes(notes_on_precision(trained.model(), {.generated = static_cast<double>(tokens)}));
  if (!arguments.prompt_ids.empty()) return continue_ids(arguments, trained);
  if (!reads_text(trained.model(), trained.preprocessing())) {
    throw file_error(arguments.model,
                     "reads token ids and has no tokenizer; give --prompt-ids, as in 464,3290");
  }

  TextGenerator generator(trained, arguments.model);
  const bool chats = arguments.chat || arguments.system || (!arguments.prompt && generator.can_chat());
  if (!chats) return continue_text(generator, arguments.prompt.value_or(""), arguments.sampling);

  Conversation conversation(std::move(generator), arguments.system);
  if (arguments.prompt) return print_answer(conversation, *arguments.prompt, arguments.sampling);
  converse(conversation, arguments.sampling);
}

}  // namespace graft::cli
