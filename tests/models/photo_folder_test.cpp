#include <filesystem>

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "models/data/open_data.h"
#include "models/train/sampler.h"
#include "tests/support/batches.h"
#include "tests/support/photo_folders.h"

namespace graft::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

class PhotoFolder : public ::testing::Test {
 protected:
  Data to_train(DataOptions options = {.valid_fraction = 0}) const {
    options.source = folder / "photos";
    return open_data(options);
  }

  Data to_apply(const std::string& source, Purpose purpose) const {
    return open_data(
        {.source = folder / source, .purpose = purpose, .preprocessing = to_train().preprocessing});
  }

  static std::vector<int32_t> labels_of(const SharedDataset& data) { return whole_batch(*data)["y"].ints; }

  const ScratchFolder folder;
  const std::string photo = png_file(tinted_image(0, 0));
};

TEST_F(PhotoFolder, HasASubfolderForEachClass) {
  write_classes(folder, "photos", {"tulip", "Rose", "train"}, 4);
  write_deep(folder, "photos/tulip/2024/may/a.JPG", jpeg_file(tinted_image(0, 0)));
  write_deep(folder, "photos/tulip/really-png.jpeg", photo);
  write_deep(folder, "photos/tulip/download", webp_file(tinted_image(0, 0)));
  const Data data = to_train({.valid_fraction = 0.2});
  EXPECT_THAT(data.preprocessing.class_names, ElementsAre("Rose", "train", "tulip"));
  EXPECT_THAT(data.preprocessing.input_dims, ElementsAre(3, 16, 16));
  EXPECT_EQ(data.train->size(), 12);
  EXPECT_EQ(data.valid->size(), 3);
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("photos/train counts as a class")));
  EXPECT_THAT(to_train({.image_size = 9}).preprocessing.input_dims, ElementsAre(3, 9, 9));
}

TEST_F(PhotoFolder, PassesOverLitterInSilenceAndNamesAllElse) {
  write_classes(folder, "photos", {"a", "b"}, 2);
  const uint64_t clean = to_train().fingerprint;
  for (const char* litter :
       {".DS_Store", "a/.DS_Store", "a/._0.png", "__MACOSX/a/._0.png", "b/Thumbs.db", "b/desktop.ini"})
    write_deep(folder, text("photos/", litter), "litter");
  EXPECT_THAT(to_train().notes, IsEmpty());

  write_deep(folder, "photos/loose.png", photo);
  write_deep(folder, "photos/.cache/0.png", photo);
  write_deep(folder, "photos/a/x\x1b.heic", "ftypheic");
  write_deep(folder, "photos/c/notes.txt", "");
  ::mkfifo((folder / "photos/a/pipe.png").c_str(), 0600);
  std::filesystem::create_directory_symlink("..", folder / "photos/a/up");
  std::filesystem::create_directory_symlink(".", folder / "photos/self");
  const Data data = to_train();
  EXPECT_EQ(data.fingerprint, clean);
  EXPECT_THAT(data.notes,
              ElementsAre(EndsWith("without photos: " + folder / "photos/c"),
                          EndsWith("no class: " + folder / "photos/loose.png"),
                          AllOf(HasSubstr("pipe.png"), HasSubstr("x\uFFFD.heic"), HasSubstr("notes.txt")),
                          EndsWith("hidden: " + folder / "photos/.cache"),
                          AllOf(HasSubstr("a/up"), HasSubstr("self"))));
}

TEST_F(PhotoFolder, FollowsLinksAndReadsEachFolderOnce) {
  write_classes(folder, "photos", {"a"}, 1);
  write_classes(folder, "elsewhere", {"x", "y"}, 2);
  std::filesystem::create_directory_symlink("../elsewhere/x", folder / "photos/b");
  std::filesystem::create_directory_symlink("../y", folder / "elsewhere/x/to-y");
  std::filesystem::create_directory_symlink("../x", folder / "elsewhere/y/to-x");
  std::filesystem::create_symlink("0.png", folder / "photos/a/again.png");
  EXPECT_THAT(labels_of(to_train().train), ElementsAre(0, 0, 1, 1, 1, 1));
}

TEST_F(PhotoFolder, TakesItsPartsAndMatchesTheirClassesByName) {
  write_classes(folder, "photos/train", {"caf\u00e9", "tea", "water"}, 2);
  write_classes(folder, "photos/test", {"tea"}, 3);
  EXPECT_THAT(labels_of(to_train({}).valid), ElementsAre(1, 1, 1));

  write_classes(folder, "photos/Val", {"cafe\u0301", "Water"}, 1);
  const Data data = to_train({});
  EXPECT_EQ(data.train->size(), 6);
  EXPECT_THAT(labels_of(data.valid), ElementsAre(2, 0));
  EXPECT_THAT(data.notes, ElementsAre("not used in training: " + folder / "photos/test"));
  EXPECT_EQ(to_train({.valid = folder / "photos/test"}).valid->size(), 3);
  EXPECT_THAT(labels_of(to_apply("photos", Purpose::evaluate).all), ElementsAre(1, 1, 1));

  write_classes(folder, "photos/Val", {"milk"}, 1);
  EXPECT_REFUSED(to_train(), "Val/milk: is no class of " + folder / "photos/train");
}

TEST_F(PhotoFolder, HoldsOutAPartIfItsTestSetHasNoClasses) {
  write_classes(folder, "photos/train", {"a", "b"}, 5);
  write_deep(folder, "photos/test/0.png", photo);
  const Data data = to_train({});
  EXPECT_EQ(data.valid->size(), 1);
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("has no classes")));
}

TEST_F(PhotoFolder, TakesTrainForAClassOnlyBesideOtherPhotos) {
  write_classes(folder, "photos/train", {"a", "b"}, 2);
  write_deep(folder, "photos/runs/cnn-1/summary.json", "{}");
  EXPECT_THAT(to_train().preprocessing.class_names, ElementsAre("a", "b"));
  write_classes(folder, "photos", {"bus"}, 1);
  EXPECT_THAT(to_train().preprocessing.class_names, ElementsAre("bus", "train"));
  write_classes(folder, "photos/dev", {"b"}, 1);
  EXPECT_THAT(labels_of(to_train().valid), ElementsAre(1));
}

TEST_F(PhotoFolder, NeverHoldsOutTheLastPhotoOfAClass) {
  write_classes(folder, "photos", {"a", "b"}, 1);
  EXPECT_EQ(to_train({}).valid, nullptr);
  write_classes(folder, "photos", {"c"}, 8);
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Data data = to_train({.valid_fraction = 0.8, .seed = seed});
    EXPECT_THAT(labels_of(data.train), IsSupersetOf({0, 1, 2}));
    EXPECT_EQ(data.train->size() + data.valid->size(), 10);
  }
}

TEST_F(PhotoFolder, NeedsNoClassesToPredict) {
  write_classes(folder, "photos", {"a", "b"}, 1);
  EXPECT_THAT(to_apply("photos", Purpose::predict).files,
              ElementsAre(folder / "photos/a/0.png", folder / "photos/b/0.png"));
  EXPECT_EQ(to_apply("photos/b", Purpose::predict).all->fields().size(), 1);
  write_deep(folder, "upload.bin", photo);
  EXPECT_THAT(to_apply("upload.bin", Purpose::predict).files, ElementsAre(folder / "upload.bin"));
  EXPECT_REFUSED(to_apply("photos/b", Purpose::evaluate), "put them in a subfolder for each class");
  EXPECT_REFUSED(to_apply("photos/b/0.png", Purpose::evaluate), "one photo has no class");
}

TEST_F(PhotoFolder, NamesAllDamagedPhotosAtOnce) {
  write_classes(folder, "photos/train", {"a", "b"}, 1);
  const std::string whole = jpeg_file(noise_image({.width = 64, .height = 64}));
  write_deep(folder, "photos/train/a/cut.jpg", whole.substr(0, whole.size() / 2));
  write_deep(folder, "photos/valid/b/empty.png", "");
  std::filesystem::create_symlink("nowhere", folder / "photos/train/b/gone.jpg");
  EXPECT_THAT(refusal_of([&] { to_train(); }),
              AllOf(HasSubstr("3 of its 5 photos cannot be read"), HasSubstr("cut.jpg"),
                    HasSubstr("empty.png"), HasSubstr("gone.jpg")));
}

TEST_F(PhotoFolder, RefusesWhatMakesNoClassifier) {
  write_deep(folder, "photos/a/0.heic", "ftypheic");
  EXPECT_THAT(refusal_of([&] { to_train(); }),
              AllOf(HasSubstr("has no JPEG, PNG or WebP photos"), HasSubstr("0.heic")));
  write_classes(folder, "photos", {"a"}, 2);
  EXPECT_REFUSED(to_train(), "has only the class 'a'");
  write_classes(folder, "photos", {"b"}, 2);
  EXPECT_REFUSED(to_train({.task = Task::regress}), "no values to regress");
  EXPECT_REFUSED(to_train({.image_size = 0}), "must be from 1 to 4096");
  EXPECT_REFUSED(to_train({.preprocessing = Preprocessing{}}), "was not trained on photos");
  EXPECT_REFUSED(open_data({.source = "spirals", .image_size = 8}), "only photos");
  write_classes(folder, "photos", {"caf\xe9"}, 1);
  EXPECT_REFUSED(to_train(), "must be UTF-8");
}

TEST_F(PhotoFolder, CropsByTheKeyAndTheSampleAlone) {
  write_classes(folder, "photos", {"a", "b"}, 3);
  const Data data = to_train({.valid_fraction = 0, .threads = 1});
  const std::vector<float> crops = whole_batch(*data.train, 1)["x"].floats;
  EXPECT_NE(crops, whole_batch(*data.train, 2)["x"].floats);
  EXPECT_EQ(crops, whole_batch(*to_train({.valid_fraction = 0, .threads = 2}).train, 1)["x"].floats);

  Batch last(*data.train);
  last.load(std::vector<int64_t>{5}, 1);
  EXPECT_TRUE(std::ranges::equal(last["x"].floats, std::span(crops).last(crops.size() / 6)));

  const Data plain = to_train({.valid_fraction = 0, .random_crops = false});
  EXPECT_EQ(whole_batch(*plain.train, 1)["x"].floats, whole_batch(*data.uncropped, 2)["x"].floats);
}

TEST_F(PhotoFolder, HasAFingerprintOfItsPhotosAndTheirClasses) {
  write_classes(folder, "photos", {"a", "b"}, 2);
  const uint64_t first = to_train().fingerprint;
  std::filesystem::rename(folder / "photos/b/0.png", folder / "photos/a/2.png");
  const uint64_t relabelled = to_train().fingerprint;
  EXPECT_NE(relabelled, first);
  write_deep(folder, "photos/a/2.png", photo);
  EXPECT_NE(to_train().fingerprint, relabelled);
}

struct AnnouncedSamples : Dataset {
  int64_t size() const override { return 7; }
  std::vector<Field> fields() const override { return {{.name = "x"}}; }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    batch.floats("x");
    filled.emplace_back(samples.begin(), samples.end());
  }
  bool reads_ahead() const override { return true; }
  void read_ahead(std::span<const int64_t> samples) const override {
    announced.emplace_back(samples.begin(), samples.end());
  }

  mutable std::vector<std::vector<int64_t>> filled;
  mutable std::vector<std::vector<int64_t>> announced;
};

TEST(ReadingAhead, AnnouncesEachBatchBeforeItIsLoaded) {
  const AnnouncedSamples data;
  Sampler sampler(data, {.batch = 2, .accumulate = 2, .shuffle = true});
  for (int64_t step = 0; step < 5; ++step)
    sampler.for_each_batch(step, [](const Batch& /*batch*/, int64_t /*first*/) {});
  data.filled.erase(data.filled.begin());
  data.announced.pop_back();
  EXPECT_EQ(data.announced.size(), 9);
  EXPECT_EQ(data.announced, data.filled);
}

}  // namespace
}  // namespace graft::test
