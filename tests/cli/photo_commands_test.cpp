#include <gmock/gmock.h>

#include "tests/support/photo_folders.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

class PhotoCommands : public CommandTest {
 protected:
  PhotoCommands() { write_classes(folder, "photos", {"red", "green", "=blue"}, 4); }

  Settings scores(const std::string& arguments) const {
    return read_json_object(succeed("eval --json " + arguments).out, "the output");
  }
};

TEST_F(PhotoCommands, TrainACnnAndNameEachPhotoThatTheyPredict) {
  EXPECT_THAT(succeed("train --data photos --width 4 --image-size 8 --steps 30 --out run").err,
              HasSubstr("cnn: "));
  write_deep(folder, "new/a,b.JPG", jpeg_file(tinted_image(1, 50, {.width = 90, .height = 120})));
  write_deep(folder, "new/c.webp", webp_file(tinted_image(2, 51)));
  EXPECT_THAT(succeed("predict run/last.ckpt --data new --batch 1").out,
              MatchesRegex(
                  "prediction,probability,file\ngreen,[0-9.]+,\"new/a,b.JPG\"\n'=blue,[0-9.]+,new/c.webp\n"));
  EXPECT_THAT(succeed("predict run/last.ckpt --data new/c.webp").out,
              ContainsRegex("blue,[0-9.]+,new/c.webp\n$"));

  write_classes(folder, "some", {"red"}, 3, /*seed=*/60);
  Settings of_some = scores("run/last.ckpt --data some");
  EXPECT_EQ(of_some["samples"], "3");
  EXPECT_EQ(std::stod(of_some["accuracy"]), 1);
}

TEST_F(PhotoCommands, AugmentUnlessToldNotTo) {
  const std::string train = "train --data photos --model resnet20 --width 2 --steps 1 --out ";
  succeed(train + "usual");
  succeed(train + "on --augment");
  succeed(train + "off --no-augment");
  EXPECT_EQ(summary("usual")["train_loss"], summary("on")["train_loss"]);
  EXPECT_NE(summary("usual")["train_loss"], summary("off")["train_loss"]);
  expect_refusal(train + "usual --no-augment --resume", "augment");
}

TEST_F(PhotoCommands, EmbedAtAnotherSizeAndExplainAStepOnFeatures) {
  succeed(
      "train --data photos --model resnet --hidden 8 --width 8 --blocks 1 --image-size 8 --steps 1 --out "
      "run");
  const auto embeddings = [&](const std::string& flags) {
    succeed("embed run/last.ckpt --data photos --to vectors.npy " + flags);
    return read_file(folder / "vectors.npy");
  };
  const std::string usual = embeddings("");
  EXPECT_EQ(embeddings("--image-size 8"), usual);
  EXPECT_NE(embeddings("--image-size 16"), usual);

  const std::string explain = "explain --init run/last.ckpt --data photos ";
  EXPECT_THAT(succeed(explain + "--code").out, HasSubstr("conv1"));
  EXPECT_THAT(succeed(explain + "--head-only --code").out, Not(HasSubstr("conv1")));
  succeed(explain + "--head-only --profile --batch 2 --accumulate 2");
}

TEST_F(PhotoCommands, RefuseBeforeTheyWriteAnything) {
  expect_refusal("train --data photos --head-only --out run", "--head-only needs weights to start from");
  write_deep(folder, "photos/red/broken.jpg", "<html>");
  expect_refusal("train --data photos --out run", "photos/red/broken.jpg");
  EXPECT_FALSE(std::filesystem::exists(folder / "run"));
}

TEST_F(PhotoCommands, ACheckpointOfFormat3OpensWhole) {
  folder.write("old.ckpt", read_file(GRAFT_FIXTURES "/photos-v3.ckpt"));
  EXPECT_EQ(std::stod(scores("old.ckpt --data photos")["accuracy"]), 1);
}

}  // namespace
}  // namespace graft::test
