// Tunes a pretrained chat model on a file of chats, and asks it a question.
#include <cstdio>

#include <graft/graft.h>

int main(int argc, char** argv) try {
  using namespace graft;
  if (argc != 5) throw Error("usage: tune_and_chat MODEL_FOLDER CHATS.jsonl RUN_FOLDER QUESTION");
  const std::string base = argv[1], chats = argv[2], run = argv[3], question = argv[4];

  Job job({.data = {.source = chats}, .model = {.lora_rank = 16}, .init = base});
  const FitResult result = job.fit({.out = run});
  std::printf("loss %.3f after %ld steps\n", result.train_loss, result.steps);

  const auto print = [](std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    return std::fflush(stdout) == 0;
  };
  TextGenerator assistant(job.model(), job.data().preprocessing);
  assistant.answer(question, {.on_text = print});
  std::puts("");
} catch (const graft::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
