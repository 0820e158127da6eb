#include <algorithm>
#include <cstdlib>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "framework/base/error.h"
#include "framework/io/images/image_file.h"
#include "tests/support/dice.h"
#include "tests/support/image_files.h"

namespace graft::test {
namespace {

using Bytes = std::vector<uint8_t>;

ImageFile photo_of(const std::string& bytes) { return ImageFile(Blob("photo", bytes)); }

Image pixels_of(const std::string& bytes) { return photo_of(bytes).decode(); }

int largest_difference(const Image& a, const Image& b) {
  if (a.size != b.size) return 255;
  int largest = 0;
  for (size_t i = 0; i < a.pixels.size(); ++i)
    largest = std::max(largest, std::abs(a.pixels[i] - b.pixels[i]));
  return largest;
}

Image grey_image(ImageSize size, const Bytes& greys) {
  Image image{.size = size};
  for (const uint8_t grey : greys) image.pixels.insert(image.pixels.end(), Image::channels, grey);
  return image;
}

ImageRegion region_in(ImageSize size, Dice& dice) {
  const int64_t left = dice.below(size.width);
  const int64_t top = dice.below(size.height);
  return {.left = left,
          .top = top,
          .width = dice.between(1, size.width - left),
          .height = dice.between(1, size.height - top)};
}

Image part_of(const Image& image, const ImageRegion& region) {
  Image part{.size = {region.width, region.height}};
  for (int64_t y = region.top; y < region.top + region.height; ++y) {
    const auto row = image.pixels.begin() + (y * image.size.width + region.left) * Image::channels;
    part.pixels.insert(part.pixels.end(), row, row + region.width * Image::channels);
  }
  return part;
}

std::vector<std::string> files_of_each_kind(const Image& image, int orientation = 0) {
  return {jpeg_file(image, {.orientation = orientation}),
          jpeg_file(image, {.progressive = true, .orientation = orientation}),
          png_file(image, {.orientation = orientation}),
          png_file(image, {.interlaced = true, .orientation = orientation}),
          webp_file(image, {.orientation = orientation}),
          webp_file(image, {.lossless = false, .orientation = orientation})};
}

void expect_refused(const std::string& bytes, const std::string& cause) {
  const auto refuses = testing::ThrowsMessage<Error>(
      testing::AllOf(testing::StartsWith("photo: "), testing::HasSubstr(cause)));
  const Resize top_row{.size = {8, 8}, .keep = ImageRegion{.width = 8, .height = 1}};
  EXPECT_THAT([&] { photo_of(bytes).check(); }, refuses);
  EXPECT_THAT([&] { photo_of(bytes).decode(); }, refuses);
  EXPECT_THAT([&] { photo_of(bytes).decode(top_row); }, refuses);
}

TEST(Images, DecodeInEachFormatAndSizeDespiteTrailingBytes) {
  for (const ImageSize size : {ImageSize{61, 47}, {1, 1}, {10000, 1}, {1, 300}}) {
    const Image image = gradient_image(size);
    EXPECT_EQ(pixels_of(png_file(image)), image);
    EXPECT_EQ(pixels_of(webp_file(image)), image);
    for (const std::string& file : files_of_each_kind(image)) {
      EXPECT_EQ(photo_of(file).size(), size);
      EXPECT_NO_THROW(photo_of(file).check());
      EXPECT_LE(largest_difference(pixels_of(file), image), 10);
      EXPECT_EQ(pixels_of(file + jpeg_file(noise_image({4, 4}))), pixels_of(file));
    }
  }
}

TEST(Images, AreTurnedUprightInEachFormat) {
  const Image stored = grey_image({3, 2}, {10, 50, 90, 130, 170, 210});
  const std::vector<Image> upright{stored,
                                   grey_image({3, 2}, {90, 50, 10, 210, 170, 130}),
                                   grey_image({3, 2}, {210, 170, 130, 90, 50, 10}),
                                   grey_image({3, 2}, {130, 170, 210, 10, 50, 90}),
                                   grey_image({2, 3}, {10, 130, 50, 170, 90, 210}),
                                   grey_image({2, 3}, {130, 10, 170, 50, 210, 90}),
                                   grey_image({2, 3}, {210, 90, 170, 50, 130, 10}),
                                   grey_image({2, 3}, {90, 210, 50, 170, 10, 130}),
                                   stored};  // There is no orientation 9.
  for (int number = 1; number <= std::ssize(upright); ++number) {
    for (const std::string& file : files_of_each_kind(stored, number)) {
      EXPECT_EQ(photo_of(file).size(), upright[number - 1].size) << number;
      EXPECT_LE(largest_difference(pixels_of(file), upright[number - 1]), 10) << number;
    }
  }
}

TEST(Images, GreyAndFourInkJpegsBecomeRgb) {
  const Image grey{.size = {1, 1}, .pixels = {77}};
  EXPECT_EQ(pixels_of(jpeg_file(grey, {.given = JCS_GRAYSCALE, .stored = JCS_GRAYSCALE})).pixels,
            Bytes(3, 77));
  const Image inks{.size = {1, 1}, .pixels = {255, 128, 0, 200}};
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK}) {
    const Image found = pixels_of(jpeg_file(inks, {.given = JCS_CMYK, .stored = stored}));
    EXPECT_LE(largest_difference(found, {.size = {1, 1}, .pixels = {200, 100, 0}}), 1);
  }
}

TEST(Images, PngsOfAnyDepthBecomeRgb) {
  const auto pair = [](const Bytes& packed, const PngOptions& options) {
    return pixels_of(png_file({.size = {2, 1}, .pixels = packed}, options));
  };
  EXPECT_EQ(pair({0b1000'0000}, {.type = PNG_COLOR_TYPE_GRAY, .bits = 1}), grey_image({2, 1}, {255, 0}));
  EXPECT_EQ(pair({0x1E}, {.type = PNG_COLOR_TYPE_GRAY, .bits = 4}), grey_image({2, 1}, {0x11, 0xEE}));
  EXPECT_EQ(pair({1, 2, 200, 3}, {.type = PNG_COLOR_TYPE_GRAY, .bits = 16}), grey_image({2, 1}, {1, 200}));
  EXPECT_EQ(pair({7, 0, 9, 255}, {.type = PNG_COLOR_TYPE_GRAY_ALPHA}), grey_image({2, 1}, {7, 9}));
  const PngOptions palette{
      .type = PNG_COLOR_TYPE_PALETTE, .bits = 2, .palette = {{1, 2, 3}, {4, 5, 6}}, .palette_alphas = {0}};
  EXPECT_EQ(pair({0b0100'0000}, palette).pixels, (Bytes{4, 5, 6, 1, 2, 3}));
}

TEST(Images, APictureDrawnOnlyInAlphaShows) {
  const auto column = [](const Bytes& greys_and_alphas) {
    return photo_of(
        png_file({.size = {1, 3}, .pixels = greys_and_alphas}, {.type = PNG_COLOR_TYPE_GRAY_ALPHA}));
  };
  const ImageFile dark = column({0, 0, 0, 55, 0, 255});
  EXPECT_EQ(dark.decode(), grey_image({1, 3}, {255, 200, 0}));
  EXPECT_EQ(column({255, 0, 255, 55, 255, 255}).decode(), grey_image({1, 3}, {0, 55, 255}));
  EXPECT_EQ(column({9, 55, 9, 55, 9, 55}).decode(), grey_image({1, 3}, {9, 9, 9}));
  const Resize top{.size = {1, 3}, .keep = ImageRegion{.width = 1, .height = 1}};
  EXPECT_EQ(dark.decode(top, Decoding::quick), grey_image({1, 1}, {255}));
}

TEST(Images, CutAndDamagedFilesAreRefusedInSilence) {
  testing::internal::CaptureStderr();
  const Image image = noise_image({48, 48});
  for (const std::string& file : files_of_each_kind(image))
    for (const size_t length : {size_t{20}, file.size() / 2, file.size() - 40})
      expect_refused(file.substr(0, length), "cut short");

  const std::string progressive = jpeg_file(image, {.progressive = true});
  expect_refused(progressive.substr(0, progressive.rfind("\xFF\xC4")), "cut short");  // Between two scans.
  const std::string jpeg = jpeg_file(image);
  const std::string end_mark = "\xFF\xD9";
  expect_refused(jpeg.substr(0, jpeg.size() / 2) + end_mark, "Corrupt JPEG data");
  std::string png = png_file(image);
  png[png.size() / 2] ^= 1;
  expect_refused(png, "cannot decode this PNG image: IDAT");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Images, HarmlessFaultsPassInSilence) {
  testing::internal::CaptureStderr();
  const std::string jpeg = jpeg_file(noise_image({48, 48}));
  EXPECT_EQ(pixels_of(std::string(jpeg).insert(jpeg.find("\xFF\xDB"), "stray")), pixels_of(jpeg));
  EXPECT_EQ(pixels_of(jpeg.substr(0, jpeg.size() - 2)), pixels_of(jpeg));
  const std::string png = png_file(noise_image({48, 48}));
  const std::string text_with_wrong_checksum("\0\0\0\3tEXta\0bSUM!", 15);
  EXPECT_EQ(pixels_of(std::string(png).insert(png.find("IDAT") - 4, text_with_wrong_checksum)),
            pixels_of(png));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Images, OtherFormatsAreNamed) {
  expect_refused("....ftypheic", "HEIC");
  expect_refused("....ftypavif", "AVIF");
  expect_refused("GIF89a", "GIF");
  expect_refused("BM......", "BMP");
  expect_refused(exif_data(1), "TIFF");
  expect_refused("<html>", "not a JPEG, PNG or WebP");
  expect_refused("", "empty");
  EXPECT_FALSE(is_image("GIF89a"));
  EXPECT_TRUE(is_image("\xFF\xD8\xFF"));
}

TEST(Images, TooManyPixelsOrScansAreRefused) {
  std::string huge = jpeg_file(noise_image({8, 8}));
  huge.replace(huge.find("\xFF\xC0") + 5, 4, "\x4E\x20\x4E\x20");
  expect_refused(huge, "20000x20000 pixels; the limit is 250000000");

  JpegOptions options;
  for (int component = 0; component < 3; ++component)
    for (int i = 0; i < 40; ++i)
      options.scans.push_back({.comps_in_scan = 1, .component_index = {component}, .Ss = i, .Se = i});
  expect_refused(jpeg_file(noise_image({8, 8}), options), "more than 100 scans");
}

TEST(Images, DecodeOnSeveralThreadsAtOnce) {
  for (const std::string& bytes : files_of_each_kind(noise_image({40, 30}), 6)) {
    const ImageFile file = photo_of(bytes);
    std::vector<Image> results(3);
    std::vector<std::thread> threads;
    for (Image& result : results) threads.emplace_back([&] { result = file.decode(); });
    for (std::thread& thread : threads) thread.join();
    EXPECT_THAT(results, testing::Each(file.decode()));
  }
}

TEST(Resizing, GivesPillowsValues) {
  const Image image = grey_image({5, 1}, {0, 255, 40, 200, 90});
  const auto row = [&](ResizeFilter filter) { return resized(image, {.size = {3, 1}, .filter = filter}); };
  EXPECT_EQ(row(ResizeFilter::nearest), grey_image({3, 1}, {0, 40, 90}));
  EXPECT_EQ(row(ResizeFilter::lanczos), grey_image({3, 1}, {106, 143, 128}));
  EXPECT_EQ(row(ResizeFilter::bilinear), grey_image({3, 1}, {109, 123, 137}));
  EXPECT_EQ(row(ResizeFilter::bicubic), grey_image({3, 1}, {108, 132, 134}));
  EXPECT_EQ(row(ResizeFilter::box), grey_image({3, 1}, {128, 40, 145}));
  EXPECT_EQ(row(ResizeFilter::hamming), grey_image({3, 1}, {96, 94, 131}));
}

TEST(Resizing, KeepsThePixelsOfTheWholeResultHoweverTheFileIsTurned) {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Image stored = noise_image({dice.between(1, 50), dice.between(1, 50)}, seed);
    const ImageFile file = photo_of(png_file(stored, {.orientation = 1 + seed % 8}));
    Resize resize{.size = {dice.between(1, 40), dice.between(1, 40)},
                  .filter = static_cast<ResizeFilter>(dice.below(6))};
    if (dice.one_in(2)) resize.box = region_in(file.size(), dice);
    const Image whole = resized(file.decode(), resize);
    resize.keep = region_in(resize.size, dice);
    ASSERT_EQ(file.decode(resize), part_of(whole, *resize.keep)) << seed;
  }
}

TEST(Resizing, QuickDecodingStaysClose) {
  const Resize resize{.size = {16, 16},
                      .box = ImageRegion{.left = 30, .top = 9, .width = 140, .height = 150}};
  for (const int orientation : {1, 7}) {
    const std::vector<std::string> files = files_of_each_kind(gradient_image({203, 181}), orientation);
    for (const std::string& bytes : files) {
      const ImageFile file = photo_of(bytes);
      EXPECT_LE(largest_difference(file.decode(resize, Decoding::quick), file.decode(resize)), 12);
    }
    EXPECT_NE(photo_of(files[0]).decode(resize, Decoding::quick), photo_of(files[0]).decode(resize));
  }
}

TEST(Resizing, RefusesWhatDoesNotFit) {
  const Image image = noise_image({4, 4});
  const ImageRegion outside{.left = 2, .width = 3, .height = 1};
  EXPECT_THROW(resized(image, {.size = {0, 4}}), Error);
  EXPECT_THROW(resized(image, {.size = {20000, 20000}}), Error);
  EXPECT_THROW(resized(image, {.size = {4, 4}, .box = outside}), Error);
  EXPECT_THROW(resized(image, {.size = {4, 4}, .keep = outside}), Error);
  EXPECT_THROW(resized({.size = {4, 4}}, {.size = {2, 2}}), Error);
}

}  // namespace
}  // namespace graft::test
