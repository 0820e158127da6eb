#include "models/train/answers.h"

#include <span>

#include "framework/base/error.h"

namespace graft {

void answer_each(TextGenerator& generator, const Dataset& prompts, int64_t tokens,
                 const std::function<void(const GeneratedText&)>& use) {
  const TextOptions greedy{.tokens = tokens, .temperature = 0, .repetition_penalty = 1};
  Batch batch(prompts);
  for (int64_t record = 0; record < prompts.size(); ++record) {
    const int64_t length = prompts.length_of(record);
    if (length == 0) throw Error("only records of text can be answered");
    batch.load(std::span(&record, 1));
    use(generator.answer_tokens(std::span(batch["x"].ints).first(length), greedy));
  }
}

}  // namespace graft
