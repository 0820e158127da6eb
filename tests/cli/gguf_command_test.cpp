#include <gmock/gmock.h>

#include "tests/support/gguf_file.h"
#include "tests/support/program.h"
#include "tests/support/small_folders.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

using GgufCommand = CommandTest;

TEST_F(GgufCommand, TakesATypeAndAContextAndPrintsNotes) {
  write_model_folder(folder / "model", small_llama({{"variant", "mistral"}, {"sliding_window", 8}}, 266),
                     {{"tokenizer.json", byte_level_tokenizer().json()}});
  expect_refusal("export model --to a.gguf", "set --context 8");
  EXPECT_THAT(succeed("export model --to a.gguf --context 8").err,
              ::testing::HasSubstr("note: the model's files name no eos_token"));
  EXPECT_EQ(GgufFile(folder / "a.gguf").tensors.at("token_embd.weight").type, 1);
  succeed("export model --to a.gguf --context 8 --type bf16");
  EXPECT_EQ(GgufFile(folder / "a.gguf").tensors.at("token_embd.weight").type, 30);

  expect_refusal("export model --to a.gguf --type q4", "--type", 2);
  expect_refusal("export model --to a.onnx --type f16", "only for a .gguf file");
}

}  // namespace
}  // namespace graft::test
