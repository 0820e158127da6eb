// Models whose weights come as bf16: training, resuming, exporting, and the checkpoints that hold them.

#include <filesystem>

#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"
#include "models/export/export_folder.h"
#include "models/export/gguf.h"
#include "models/train/task_loss.h"
#include "models/train/trainer.h"
#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

constexpr const char* token_table = "model.embed_tokens.weight";

// Each fixture is the last.ckpt of `tuning` with `--steps 2`, from a folder with the same weights in bf16.
// An older Graft wrote the one of format 3.
class NarrowWeights : public CommandTest {
 protected:
  NarrowWeights() {
    folder.write("pairs.csv", "q,a\nX,=1\nY,\"2,3\"\nZZZZZZZZZZZZ,4\n");
    write_base("base", ElementType::bf16);
  }

  /// The fixtures' model without its adapters, as a folder.
  void write_base(const std::string& name, ElementType type) const {
    const TrainedModel tuned(GRAFT_FIXTURES "/bf16-v4.ckpt");
    std::filesystem::create_directory(folder / name);
    for (const auto& [file, contents] : tuned.preprocessing().files)
      folder.write(name + '/' + file, contents);
    const Graph copies;
    for (const Tensor& weight : tuned.model().graph().parameters()) {
      if (!is_adapter(weight))
        copies.state(weight.name(), weight.shape(), {.type = type}).write(weight.read());
    }
    save(copies, folder / name + "/model.safetensors");
  }

  bool are_equal(const std::string& a, const std::string& b) const {
    return !read_file(folder / a).empty() && read_file(folder / a) == read_file(folder / b);
  }

  const std::string tuning =
      "train --init base --data pairs.csv --valid pairs.csv --text q --response a --lora 1 --batch 1 "
      "--schedule constant ";
};

TEST_F(NarrowWeights, ARunKeepsThemAndResumesToTheSameBits) {
  succeed(tuning + "--steps 4 --out whole");
  succeed(tuning + "--steps 2 --out parts");
  succeed(tuning + "--steps 4 --out parts --resume");
  EXPECT_EQ(Checkpoint(folder / "parts/last.ckpt").version(), 4U);
  EXPECT_THAT(succeed("inspect parts/last.ckpt").out,
              testing::ContainsRegex(text(token_table, " +bf16 \\[266, 16\\]")));
  for (const std::string run : {"whole", "parts"})
    succeed(text("export ", run, "/last.ckpt --to ", run, ".safetensors"));
  EXPECT_TRUE(are_equal("whole.safetensors", "parts.safetensors"));
}

TEST_F(NarrowWeights, RunsOfFormats3And4OpenWholeAndGoOn) {
  for (const uint32_t version : {3U, 4U}) {
    const std::string run = text("run", version);
    std::filesystem::create_directory(folder / run);
    std::filesystem::copy(text(GRAFT_FIXTURES "/bf16-v", version, ".ckpt"), folder / run + "/last.ckpt");
    const Checkpoint saved(folder / run + "/last.ckpt");
    EXPECT_EQ(saved.version(), version);
    EXPECT_EQ(saved.find(token_table)->stored_type(), ElementType::bf16);

    const std::string scores = succeed(text("eval ", run, "/last.ckpt --data pairs.csv --json")).out;
    EXPECT_NEAR(std::stod(read_json_object(scores, "the output").at("loss")),
                saved.metadata().progress.best_validation.value(), 1e-4);
    EXPECT_THAT(succeed(text(tuning, "--steps 3 --resume --out ", run)).err,
                testing::HasSubstr("after step 2"));
  }
}

TEST_F(NarrowWeights, ExportAsTheSameWeightsInF32Do) {
  write_base("wide", ElementType::f32);
  succeed("export " GRAFT_FIXTURES "/bf16-v4.ckpt --adapter --to adapter");
  for (const std::string base : {"base", "wide"}) {
    std::filesystem::create_directory(folder / base + "-out");
    for (const char* target : {"folder/", "a.gguf", "a.onnx"})
      succeed(text("export ", base, " --adapter adapter --to ", base, "-out/", target));
  }
  for (const std::string file : {"folder/model.safetensors", "a.gguf", "a.onnx"})
    EXPECT_TRUE(are_equal("base-out/" + file, "wide-out/" + file)) << file;
}

TEST_F(NarrowWeights, AModelThatWasOpenedForInferenceCanStillBeTrained) {
  const TrainedModel opened(folder / "base", {.threads = 1});
  const Graph& graph = opened.model().graph();
  const Tensor table = graph.find(token_table);
  const std::vector<float> at_first = table.read();
  const Data data = opened.open({.source = folder / "pairs.csv", .text = {"q"}}, Purpose::evaluate);
  const double loss_at_first = opened.evaluate(*data.all).scores.at("loss");
  export_folder(opened, folder / "exported");
  export_gguf(opened, folder / "a.gguf");
  EXPECT_EQ(table.stored_type(), ElementType::bf16);
  EXPECT_FALSE(table.is_frozen());

  Trainer(graph, task_loss(opened.model(), opened.preprocessing()), AdamW::Options{.lr = 0.01})
      .fit(data.all, {.steps = 2, .batch = 3});
  EXPECT_EQ(table.stored_type(), ElementType::f32);
  EXPECT_NE(table.read(), at_first);
  EXPECT_LT(opened.evaluate(*data.all).scores.at("loss"), loss_at_first);
}

}  // namespace
}  // namespace graft::test
