#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/families/listing.h"
#include "models/train/trained_model.h"

namespace graft::cli {
namespace {

/// What the model reads first, and how that is printed.
struct Prompt {
  std::vector<int32_t> tokens;
  std::string printed;
};

Prompt prompt_of(const GenerateArguments& arguments, const TrainedModel& trained) {
  const std::vector<int32_t>& ids = arguments.prompt_ids;
  if (!ids.empty()) return {.tokens = ids, .printed = join(ids, ",")};

  const std::vector<std::string>& vocabulary = trained.preprocessing().vocabulary;
  if (std::ssize(vocabulary) != trained.model().settings().outputs) {
    throw file_error(arguments.model,
                     "reads token ids and has no tokenizer; give --prompt-ids, as in 464,3290");
  }
  const std::string words = read_text(Blob("--prompt", arguments.prompt));
  std::vector<int32_t> tokens = encode_characters(words, vocabulary, "--prompt");
  if (tokens.empty()) tokens = {0};  // In most texts, the line end.
  return {.tokens = tokens, .printed = words};
}

}  // namespace

void generate(GenerateArguments arguments) {
  const TrainedModel trained(arguments.model, arguments.graph, arguments.adapter);
  const ModelSettings& settings = trained.model().settings();
  if (!settings.is_language_model()) {
    throw file_error(arguments.model, "holds the model ", settings.kind, "; only ",
                     in_words(families_reading(SampleKind::tokens)), " generate text");
  }
  const Prompt prompt = prompt_of(arguments, trained);
  const std::vector<std::string>& vocabulary = trained.preprocessing().vocabulary;
  const bool prints_ids = !arguments.prompt_ids.empty();

  // The prompt waits for the first token, so that a refusal leaves the output empty.
  std::string unprinted = prompt.printed;
  arguments.sampling.on_token = [&](int32_t token) {
    std::cout << std::exchange(unprinted, "");
    std::cout << (prints_ids ? text(',', token) : vocabulary[token]);
    return std::cout.flush().good();
  };
  Generator(trained.model()).generate(prompt.tokens, arguments.sampling);
  std::cout << unprinted << '\n';
}

}  // namespace graft::cli
