#include <set>

#include <gmock/gmock.h>

#include "framework/base/text.h"
#include "models/data/images/image_config.h"
#include "tests/support/files.h"
#include "tests/support/image_files.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;
using Fit = ImageSteps::Fit;

/// The reds that the model sees of a row of pixels whose reds are 1, 2, 3, ...
std::vector<float> centre_of_row(int64_t pixels, int64_t wanted, bool centres_on_even_pixel) {
  Image row{.size = {.width = pixels, .height = 1}};
  for (int64_t red = 1; red <= pixels; ++red)
    row.pixels.insert(row.pixels.end(), {static_cast<uint8_t>(red), 0, 0});
  const ImageSteps steps{.size = {.width = wanted, .height = 1},
                         .fit = Fit::none,
                         .centres_on_even_pixel = centres_on_even_pixel,
                         .rescale = 1};
  std::vector<float> inputs = image_inputs(steps, row);
  inputs.resize(wanted);
  return inputs;
}

ImageSteps steps_of_processor(const std::string& model_type, const std::string& keys) {
  const FolderTexts files{{"config.json", text(R"({"model_type": ")", model_type, "\"}")},
                          {"preprocessor_config.json", text('{', keys, '}')}};
  return image_steps_of(files, "model").value();
}

FolderTexts timm_texts(const std::string& keys) {
  return {{"config.json", text(R"({"pretrained_cfg": {)", keys, "}}")}};
}

TEST(ImageSteps, CutOrPadToTheCentreAsEachLibraryDoes) {
  EXPECT_THAT(centre_of_row(5, 2, false), ElementsAre(2, 3));
  EXPECT_THAT(centre_of_row(5, 2, true), ElementsAre(3, 4));
  EXPECT_THAT(centre_of_row(7, 2, true), ElementsAre(3, 4));
  EXPECT_THAT(centre_of_row(2, 5, false), ElementsAre(0, 0, 1, 2, 0));
  EXPECT_THAT(centre_of_row(2, 5, true), ElementsAre(0, 1, 2, 0, 0));
}

TEST(ImageSteps, NormaliseEachChannelIntoItsPlane) {
  const Image picture{.size = {.width = 2, .height = 1}, .pixels = {10, 20, 30, 40, 50, 60}};
  const ImageSteps steps{
      .size = picture.size, .fit = Fit::none, .rescale = 0.5, .mean = {1, 2, 3}, .deviation = {1, 2, 4}};
  EXPECT_THAT(image_inputs(steps, picture), ElementsAre(4, 19, 4, 11.5, 3, 6.75));
  EXPECT_REFUSED(image_inputs(ImageSteps{}, picture), "out of range");
  EXPECT_REFUSED(image_inputs(steps, Image{}), "0 by 0 pixels");
}

TEST(ImageSteps, GiveAFileWhatTheyGiveItsPixels) {
  for (const ImageSize size : {ImageSize{31, 17}, ImageSize{5, 40}, ImageSize{1, 1}, ImageSize{900, 1}}) {
    const Image picture = noise_image(size);
    const ImageFile file(Blob("a.png", png_file(picture)));
    EXPECT_EQ(image_inputs(usual_image_steps(8), file), image_inputs(usual_image_steps(8), picture));
    EXPECT_EQ(random_image_inputs(usual_image_steps(8), file, 1).size(), 3 * 8 * 8);
  }
}

TEST(RandomCrops, FollowFromTheKeyAndMirrorAboutHalf) {
  const ImageFile file(Blob("a.png", png_file(gradient_image({.width = 60, .height = 45}))));
  const ImageSteps steps = usual_image_steps(4);
  std::set<std::vector<float>> distinct;
  int mirrored = 0;
  for (uint64_t key = 0; key < 100; ++key) {
    const std::vector<float> inputs = random_image_inputs(steps, file, key);
    EXPECT_EQ(inputs, random_image_inputs(steps, file, key));
    distinct.insert(inputs);
    if (inputs[0] > inputs[3]) ++mirrored;  // Red grows to the right.
  }
  EXPECT_GT(distinct.size(), 90);
  EXPECT_NEAR(mirrored, 50, 15);
}

TEST(ImageConfig, ReadsTimmsKeys) {
  const ImageSteps steps =
      image_steps_of(timm_texts(R"("input_size": [3, 224, 224], "test_input_size": [3, 288, 288],
      "crop_pct": 0.95, "interpolation": "bilinear", "mean": [0.1, 0.2, 0.3], "tag": "a1")"),
                     "model")
          .value();
  EXPECT_EQ(steps, (ImageSteps{.size = {224, 224},
                               .resized = {235, 235},
                               .centres_on_even_pixel = true,
                               .mean = {0.1, 0.2, 0.3},
                               .deviation = {0.229, 0.224, 0.225}}));
  EXPECT_EQ(image_steps_of(timm_texts(R"("crop_mode": "squash")"), "model")->fit, Fit::stretch);
  EXPECT_EQ(image_steps_of({{"config.json", "{}"}}, "model"), std::nullopt);

  EXPECT_REFUSED(image_steps_of(timm_texts(R"("crop_mode": "border")"), "model"), "crop_mode is 'border'");
  EXPECT_REFUSED(image_steps_of(timm_texts(R"("sharpen": 2)"), "model"),
                 "model/config.json: pretrained_cfg: Graft does not know 'sharpen'");
  EXPECT_REFUSED(image_steps_of(timm_texts(R"("crop_pct": 0)"), "model"), "crop_pct gives a side of");
  EXPECT_REFUSED(image_steps_of(timm_texts(R"("std": [1, 0, 1])"), "model"), "not finite");
}

TEST(ImageConfig, GivesOneNumberTheMeaningThatItHasForEachProcessor) {
  const auto geometry = [](const ImageSteps& steps) {
    return std::tuple(steps.fit, steps.resized.width, steps.size.width);
  };
  EXPECT_EQ(geometry(steps_of_processor("vit", R"("size": 224)")), std::tuple(Fit::stretch, 224, 224));
  EXPECT_EQ(geometry(steps_of_processor("resnet", R"("size": 224)")),
            std::tuple(Fit::shorter_side, 256, 224));
  EXPECT_EQ(geometry(steps_of_processor("resnet", R"("size": 384)")), std::tuple(Fit::stretch, 384, 384));
  EXPECT_EQ(geometry(steps_of_processor("dinov2", R"("size": 256)")),
            std::tuple(Fit::shorter_side, 256, 224));
  EXPECT_EQ(geometry(steps_of_processor("vit", R"("feature_extractor_type": "DeiTFeatureExtractor")")),
            std::tuple(Fit::stretch, 256, 224));
}

TEST(ImageConfig, HonoursOrRefusesEachKeyOfAProcessor) {
  EXPECT_EQ(
      steps_of_processor("vit", R"("size": {"height": 8, "width": 6}, "resample": 0, "do_rescale": false,
                                        "do_normalize": false, "image_mean": [1, 2, 3])"),
      (ImageSteps{.size = {6, 8},
                  .fit = Fit::stretch,
                  .resized = {6, 8},
                  .filter = ResizeFilter::nearest,
                  .rescale = 1}));
  EXPECT_REFUSED(steps_of_processor("vit", R"("do_flip_channel_order": true)"),
                 "does not know 'do_flip_channel_order'");
  EXPECT_REFUSED(steps_of_processor("vit", R"("image_processor_type": "Other")"),
                 "knows only ViTImageProcessor");
  EXPECT_REFUSED(steps_of_processor("vit", R"("size": {"shortest_edge": 8})"), "would differ in size");
  EXPECT_REFUSED(steps_of_processor("dinov2", R"("size": {"shortest_edge": 8, "longest_edge": 9})"),
                 "'size.longest_edge'");
  EXPECT_REFUSED(steps_of_processor("vit", R"("image_std": [1, 2])"), "image_std must be 3 numbers");
  EXPECT_REFUSED(steps_of_processor("vit", R"("resample": 6)"), "none of Pillow's");
  EXPECT_REFUSED(steps_of_processor("vit", R"("size": 100000)"), "needs 1 to 4096");
}

TEST(ImageConfig, IsRewrittenForAnotherSize) {
  const auto with_processor = [](const std::string& name) {
    return FolderTexts{{"preprocessor_config.json",
                        text(R"({"size": 256, "image_processor_type": ")", name, "ImageProcessor\"}")}};
  };
  for (FolderTexts files :
       {timm_texts(""), with_processor("ViT"), with_processor("ConvNext"), with_processor("Bit")}) {
    const ImageSteps before = image_steps_of(files, "model").value();
    const ImageSteps after = with_side(before, 112, files, "model");
    EXPECT_EQ(after.size, (ImageSize{112, 112}));
    EXPECT_NEAR(after.resized.width, 112.0 * before.resized.width / before.size.width, 1);
    EXPECT_EQ(image_steps_of(files, "model"), after);
  }
}

}  // namespace
}  // namespace graft::test
