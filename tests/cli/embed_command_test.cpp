#include <string>
#include <utility>
#include <vector>

#include "graft.h"
#include "tests/support/photo_folders.h"
#include "tests/support/program.h"
#include "tests/support/small_folders.h"
#include "tests/support/tiny_encoders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;

class EmbedCommand : public CommandTest {
 protected:
  void SetUp() override {
    write_encoder_export(folder / "base", *random_model(tiny_encoder("bert", 0, {{"normalize", true}})));
    // Sorted by the answer, of which there are only three.
    std::string table = "question,answer\n";
    for (const auto& [word, answer] : {std::pair{"the", "a"}, {"cafe", "un"}, {"a", "the"}}) {
      for (const char* rest : {"", " unable", " unaffable", " 中"})
        table += text(word, rest, ',', answer, '\n');
    }
    folder.write("pairs.csv", table);
  }

  double score(const std::string& model, const std::string& name, const std::string& flags = "") const {
    const Outcome outcome = succeed(text("eval ", model, pairs, " --json", flags));
    return std::stod(read_json_object(outcome.out, "eval").at(name));
  }

  std::vector<float> row_of(const std::string& file, int64_t row) const {
    const Array rows = read_npy(Blob::map_file(folder / file));
    std::vector<float> numbers(rows.dims()[1]);
    rows.read(row * std::ssize(numbers), numbers);
    return numbers;
  }

  const std::string pairs = " --data pairs.csv --text question --match answer";
  const std::string tuning = "train --init base --valid pairs.csv --lr 0.02" + pairs;
};

TEST_F(EmbedCommand, WritesARowForEachRecord) {
  folder.write("texts.csv", "id,words\n1,the cafe\n2,\n3,a\n");
  EXPECT_THAT(succeed("embed base --data texts.csv --text words --to rows.npy").err, HasSubstr("[3, 8]"));
  const Array rows = read_npy(Blob::map_file(folder / "rows.npy"));
  std::vector<float> last(8);
  rows.read(16, last);
  EXPECT_THAT(last, ::testing::Pointwise(::testing::FloatNear(1e-5F), Embedder(folder / "base").embed("a")));

  expect_refusal("embed base --data texts.csv --to rows.npy", "--text");
  expect_refusal("embed base --data texts.csv --text words --to texts.csv", "holds the data");
}

TEST_F(EmbedCommand, TellsWhichRowIsWhichImage) {
  write_classes(folder, "photos", {"a,b", "c"}, 2);
  const std::string training = "train --data photos --image-size 8 --steps 1 --valid-fraction 0";
  succeed(training + " --model resnet --hidden 6 --width 4 --blocks 1 --out run");
  succeed("embed run/last.ckpt --data photos --batch 3 --to all.npy");
  EXPECT_EQ(read_file(folder / "all.files.csv"),
            "file\n\"photos/a,b/0.png\"\n\"photos/a,b/1.png\"\nphotos/c/0.png\nphotos/c/1.png\n");
  succeed("embed run/last.ckpt --data photos/c/0.png --to one.npy");
  EXPECT_THAT(row_of("all.npy", 2), all_near(row_of("one.npy", 0), 1e-4F));
  EXPECT_THAT(row_of("all.npy", 1), ::testing::Not(all_near(row_of("one.npy", 0), 1e-4F)));

  EXPECT_REFUSED(Embedder(folder / "run/last.ckpt").embed("a"), "embeds images, not texts");
  succeed(training + " --model cnn --width 2 --out small");
  expect_refusal("embed small/last.ckpt --data photos --to all.npy", "gives no embeddings");
}

TEST_F(EmbedCommand, MatchingResumesToTheSameBits) {
  const std::string training = tuning + " --batch 4 --dropout 0.1 --schedule constant";
  succeed(training + " --steps 4 --out whole");
  succeed(training + " --steps 2 --out parts");
  succeed(training + " --steps 4 --out parts --resume");
  EXPECT_EQ(summary("parts").at("valid_loss"), summary("whole").at("valid_loss"));
}

TEST_F(EmbedCommand, MatchingRaisesTheRecall) {
  EXPECT_LT(score("base", "recall_at_1"), 0.7);
  EXPECT_THAT(succeed(tuning + " --steps 150 --valid-every 150 --out run").err,
              HasSubstr("recall at 1 100.00%"));
  EXPECT_EQ(std::stod(summary("run").at("valid_recall_at_10")), 1);
  EXPECT_EQ(score("run/best.ckpt", "recall_at_1"), 1);

  folder.write("questions.csv", "question\nthe\n");
  succeed("embed run/best.ckpt --data questions.csv --to rows.npy");
}

TEST_F(EmbedCommand, ScoresDoNotDependOnTheBatch) {
  EXPECT_NEAR(score("base", "loss", " --batch 1"), score("base", "loss", " --batch 12"), 1e-4);
}

TEST_F(EmbedCommand, SaysWhatAccumulatingDoesToTheNegatives) {
  const Outcome outcome = succeed(tuning + " --steps 1 --batch 4 --accumulate 2 --lora 2 --out run");
  EXPECT_THAT(outcome.err, HasSubstr("negatives come from the 4 pairs"));
  expect_refusal(tuning + " --batch 1", "--batch must be at least 2");
}

}  // namespace
}  // namespace graft::test
