#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "framework/io/file_error.h"
#include "framework/io/unicode.h"
#include "models/data/characters.h"
#include "models/train/trained_model.h"

namespace graft::cli {

void generate(GenerateArguments arguments) {
  const TrainedModel trained(arguments.model, arguments.graph);
  const ModelSettings& settings = trained.model().settings();
  if (!settings.is_language_model())
    throw file_error(arguments.model, "holds the model ", settings.kind,
                     "; only gpt, lstm and gru generate text");

  const std::vector<std::string>& vocabulary = trained.preprocessing().vocabulary;
  std::vector<int32_t> prompt = arguments.prompt_ids;
  const bool prints_ids = !prompt.empty();
  std::string unprinted = join(prompt, ",");
  if (!prints_ids) {
    if (std::ssize(vocabulary) != settings.outputs)
      throw file_error(arguments.model,
                       "reads token ids and has no tokenizer; give --prompt-ids, as in 464,3290");
    unprinted = read_text(Blob("--prompt", arguments.prompt));
    prompt = encode_characters(unprinted, vocabulary, "--prompt");
    if (prompt.empty()) prompt = {0};  // In most texts, the line end.
  }

  // The prompt waits for the first token, so that a refusal leaves the output empty.
  arguments.sampling.on_token = [&](int32_t token) {
    std::cout << std::exchange(unprinted, "") << (prints_ids ? text(',', token) : vocabulary[token]);
    return std::cout.flush().good();
  };
  Generator(trained.model()).generate(prompt, arguments.sampling);
  std::cout << unprinted << '\n';
}

}  // namespace graft::cli
