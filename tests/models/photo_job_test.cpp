#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "framework/io/save.h"
#include "models/train/job.h"
#include "models/train/photo_classifier.h"
#include "tests/support/photo_folders.h"

namespace graft::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

class PhotoJob : public ::testing::Test {
 protected:
  /// A small model that is trained on other classes stands for a pretrained one.
  void pretrain(const ModelSettings& model = small_resnet()) {
    write_classes(folder, "old", {"x", "y"}, 2);
    write_classes(folder, "photos/train", {"red", "green", "blue"}, 4);
    write_classes(folder, "photos/valid", {"red", "green", "blue"}, 2, /*seed=*/100);
    Job({.data = {.source = folder / "old", .valid_fraction = 0},
         .model = model,
         .recipe = {.steps = 1},
         .graph = {.threads = 1}})
        .fit({.out = folder / "base"});
  }

  static ModelSettings small_resnet() {
    return {.kind = "resnet", .hidden = {8}, .width = 8, .own = {{"blocks", "1"}}};
  }

  JobOptions tuning() const {
    return {.data = {.source = folder / "photos"},
            .recipe = {.steps = 6, .batch = 4},
            .graph = {.threads = 1},
            .init = folder / "base/last.ckpt"};
  }

  static std::vector<float> values_of(const Job& job, const std::string& name) {
    return job.model().graph().find(name).read();
  }

  const ScratchFolder folder;
};

TEST_F(PhotoJob, StartsFromAHeadThatAlreadyClassifies) {
  pretrain();
  JobOptions options = tuning();
  options.recipe.lr = 0;
  EXPECT_EQ(Job(options).fit({.out = folder / "run"}).valid.at("accuracy"), 1);

  PhotoClassifier classifier(folder / "run/best.ckpt", {.threads = 1});
  const Image green = tinted_image(1, 7);
  const Prediction seen = classifier.predict(green);
  EXPECT_EQ(seen.label, "green");
  EXPECT_EQ(classifier.predict(ImageFile(Blob("upload", png_file(green)))).scores, seen.scores);
}

TEST_F(PhotoJob, KeepsItsBatchNormsUnlessAskedToTrainThem) {
  pretrain();
  for (const bool trains_norms : {false, true}) {
    JobOptions options = tuning();
    options.train_norms = trains_norms;
    Job job(options);
    const std::vector<float> statistics = values_of(job, "bn1.running_mean");
    const std::vector<float> filters = values_of(job, "conv1.weight");
    job.fit();
    EXPECT_EQ(values_of(job, "bn1.running_mean") != statistics, trains_norms);
    EXPECT_NE(values_of(job, "conv1.weight"), filters);
  }
}

TEST_F(PhotoJob, TrainsItsBatchNormsAtAHighRate) {
  pretrain();
  JobOptions options = tuning();
  for (const auto& [rate, is_frozen] : {std::pair{1e-4, true}, std::pair{1e-3, false}}) {
    options.recipe.lr = rate;
    const Job job(options);
    EXPECT_EQ(job.model().graph().find("bn1.weight").is_frozen(), is_frozen);
    EXPECT_THAT(job.data().notes,
                Contains(HasSubstr("above 2e-4, the batch norms are")).Times(is_frozen ? 0 : 1));
  }
}

TEST_F(PhotoJob, ReportsTheWorkBeforeItsFirstStep) {
  pretrain();
  JobOptions options = tuning();
  options.recipe.batch = 8;
  std::vector<std::string> reports;
  options.data.on_progress = [&](std::string_view work, int64_t done, int64_t all) {
    reports.push_back(text(work, ' ', done, '/', all));
  };
  Job(options).fit();
  EXPECT_THAT(reports,
              ElementsAre("Checking the photos 0/18", "Checking the photos 18/18", "Computing features 0/12",
                          "Computing features 8/12", "Computing features 12/12"));
}

TEST_F(PhotoJob, SaysThatItKeepsClassesWithoutPhotos) {
  pretrain();
  write_classes(folder, "some", {"x"}, 3);
  JobOptions options = tuning();
  options.data.source = folder / "some";
  EXPECT_THAT(Job(options).data().notes, Contains(HasSubstr("1 of the model's 2 classes")));
}

TEST_F(PhotoJob, ResumesToTheSameBits) {
  pretrain();
  for (const bool head_only : {false, true}) {
    JobOptions options = tuning();
    options.head_only = head_only;
    Job unbroken(options);
    unbroken.fit();

    const std::string run = folder / text("run", head_only);
    int steps = 0;
    Job(options).fit({.out = run, .should_stop = [&] { return ++steps == 2; }});
    Job resumed(options);
    resumed.fit({.out = run, .existing = ExistingRun::resume});
    for (const char* name : {"conv1.weight", "fc.weight"})
      EXPECT_EQ(values_of(resumed, name), values_of(unbroken, name));
  }
}

TEST_F(PhotoJob, ComputesTheFeaturesOfAFrozenTrunkOnceWithTheSameResult) {
  pretrain();
  JobOptions options = tuning();
  options.head_only = true;
  options.recipe.lr = 0.01;

  // A trainer of its own reads the photos in each step. It starts from the head that the job has fitted.
  Job plain(options);
  std::vector<float> weight;
  std::vector<float> bias;
  Job once(options);
  const auto begin = [&](int64_t /*done*/, int64_t /*steps*/) {
    weight = values_of(once, "fc.weight");
    bias = values_of(once, "fc.bias");
    std::filesystem::rename(folder / "photos", folder / "away");
  };
  const FitResult from_features = once.fit({.on_start = begin});
  std::filesystem::rename(folder / "away", folder / "photos");

  plain.model().graph().find("fc.weight").write(weight);
  plain.model().graph().find("fc.bias").write(bias);
  const FitResult from_photos =
      Trainer(plain.model().graph(), plain.loss(), plain.regimen().optimizer)
          .fit(plain.data().train, {.steps = 6, .batch = 4, .valid = plain.data().valid});
  EXPECT_NE(values_of(once, "fc.weight"), weight);
  EXPECT_THAT(values_of(once, "fc.weight"), Pointwise(FloatNear(1e-4), values_of(plain, "fc.weight")));
  EXPECT_NEAR(from_features.valid.at("loss"), from_photos.valid.at("loss"), 1e-5);
}

TEST_F(PhotoJob, ComputesFeaturesOnceOnlyIfTheyCannotChange) {
  pretrain({.kind = "vit", .layers = 1, .heads = 1, .width = 8, .own = {{"patch", 8}}});
  const auto says_once = Contains(HasSubstr("computed once"));
  JobOptions options = tuning();
  options.freeze = {"vit.*"};
  EXPECT_THAT(Job(options).data().notes, Not(says_once));
  options.augment = false;
  EXPECT_THAT(Job(options).data().notes, says_once);
  options.model.dropout = 0.1;
  EXPECT_THAT(Job(options).data().notes, Not(says_once));

  options.head_only = true;
  Job job(options);
  const auto thaw = [&](const StepReport& /*step*/) { unfreeze(job.model().graph(), "vit.layernorm.*"); };
  EXPECT_REFUSED(job.fit({.on_step = thaw}), "cannot be unfrozen");
}

TEST_F(PhotoJob, SharesTheFeaturesOutAmongRanks) {
  pretrain();
  JobOptions options = tuning();
  options.head_only = true;
  Job alone(options);
  alone.fit();

  const auto ranks = local_replicas(2);
  std::vector<std::vector<float>> heads(ranks.size());
  const auto train = [&](size_t rank) {
    JobOptions own = options;
    own.graph.replicas = ranks[rank];
    Job job(own);
    job.fit();
    heads[rank] = values_of(job, "fc.weight");
  };
  std::thread second(train, 1);
  train(0);
  second.join();
  EXPECT_EQ(heads[0], heads[1]);
  EXPECT_THAT(heads[0], Pointwise(FloatNear(1e-3), values_of(alone, "fc.weight")));
}

}  // namespace
}  // namespace graft::test
