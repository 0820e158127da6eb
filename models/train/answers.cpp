#include "models/train/answers.h"

#include <span>
#include <vector>

#include "framework/base/error.h"

namespace graft {

void answer_each(TextGenerator& generator, const Dataset& prompts, int64_t tokens,
                 std::optional<int64_t> batch, const TextGenerator::OnResult& use) {
  std::vector<std::vector<int32_t>> encoded;
  Batch loaded(prompts);
  for (int64_t record = 0; record < prompts.size(); ++record) {
    const int64_t length = prompts.length_of(record);
    if (length == 0) throw Error("only records of text can be answered");
    loaded.load(std::span(&record, 1));
    const auto prompt = std::span(loaded["x"].ints).first(length);
    encoded.emplace_back(prompt.begin(), prompt.end());
  }
  generator.answer_all(encoded, {.tokens = tokens, .temperature = 0, .repetition_penalty = 1, .batch = batch},
                       use);
}

}  // namespace graft
