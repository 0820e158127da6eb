#include <string>
#include <vector>

#include "framework/io/idx.h"
#include "models/data/detail/sources.h"
#include "models/data/open_data.h"
#include "models/data/predictions.h"
#include "models/train/job.h"
#include "tests/support/array_files.h"
#include "tests/support/batches.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

Blob doubles(const std::string& shape, const std::vector<double>& values) {
  return {"a.npy", npy_file("<f8", shape, raw_bytes(values))};
}

TEST(NpyRows, AreStandardisedAsATableIs) {
  const Data array =
      open_npy(doubles("(3, 3)", {1e5, 0.01, 1700000001, 3e5, 0.05, 1700000002, 8e5, 0.02, 1700000004}),
               doubles("(3,)", {2e6, 5e6, 3e6}), {.valid_fraction = 0.3});
  const std::string csv =
      "a,b,c,y\n1e5,0.01,1700000001,2e6\n3e5,0.05,1700000002,5e6\n8e5,0.02,1700000004,3e6";
  const Data table = open_table({"t.csv", csv}, {.valid_fraction = 0.3, .target = "y"});
  for (const char* field : {"x", "y"}) {
    EXPECT_EQ(whole_batch(*array.train)[field].floats, whole_batch(*table.train)[field].floats);
    EXPECT_EQ(whole_batch(*array.valid)[field].floats, whole_batch(*table.valid)[field].floats);
  }
}

TEST(NpyRows, LeaveOutAColumnThatWasConstant) {
  const Data trained =
      open_npy(doubles("(2, 2)", {0.3, 1, 0.30000001, 3}), doubles("(2,)", {1, 2}), {.valid_fraction = 0});
  const Data fresh = open_npy(doubles("(1, 2)", {50, 4}), std::nullopt,
                              {.purpose = Purpose::predict, .preprocessing = trained.preprocessing});
  EXPECT_THAT(whole_batch(*fresh.all)["x"].floats, ElementsAre(0, 2));
}

TEST(NpyLabels, AreStandardisedOneOutputAtATime) {
  const Data data =
      open_npy(doubles("(2,)", {1, 2}), doubles("(2, 2)", {100, 0.25, 300, 0.75}), {.valid_fraction = 0});
  EXPECT_THAT(whole_batch(*data.train)["y"].floats, ElementsAre(-1, -1, 1, 1));
  EXPECT_EQ(prediction_rows(data.preprocessing, std::vector<float>{1, -1}), "300,0.25\n");
}

TEST(IdxFolder, TakesFilesNamedTestForItsTestSet) {
  const ScratchFolder folder;
  folder.write("digits-train-images-idx3-ubyte", idx_file({2, 1, 1}, {0, 200}));
  folder.write("digits-train-labels-idx1-ubyte", idx_file({2}, {2, 0}));
  folder.write("digits-test-images-idx3-ubyte", idx_file({1, 1, 1}, {250}));
  folder.write("digits-test-labels-idx1-ubyte", idx_file({1}, {1}));
  const Data data = open_data({.source = folder.path()});
  EXPECT_EQ(data.train->size(), 2);
  EXPECT_THAT(whole_batch(*data.valid)["y"].ints, ElementsAre(1));
  const Data test =
      open_data({.source = folder.path(), .purpose = Purpose::evaluate, .preprocessing = data.preprocessing});
  EXPECT_THAT(whole_batch(*test.all)["y"].ints, ElementsAre(1));
}

TEST(IdxFile, MayBePaddedWithZerosAfterItsGzipStream) {
  std::vector<float> values(3);
  read_idx({"a.gz", gzipped_idx_789() + std::string(512, '\0')}).read(0, values);
  EXPECT_THAT(values, ElementsAre(7, 8, 9));
  EXPECT_REFUSED(read_idx({"a.gz", gzipped_idx_789() + std::string(2, '\0') + "junk"}), "damaged");
}

TEST(Job, ResumesARunOnUnscaledRowsWithoutScalingThem) {
  const ScratchFolder folder;
  folder.write("last.ckpt", read_file(GRAFT_FIXTURES "/rows-mid-run-v1.ckpt"));
  const std::vector<float> x{10, 0.5, 20, 0.25, 30, 1, 40, 0.75};
  Job job({.data = {.source = folder.write("x.npy", npy_file("<f4", "(4, 2)", raw_bytes(x))),
                    .valid_fraction = 0,
                    .labels = folder.write("y.npy", npy_file("<f4", "(4,)", raw_bytes<float>({1, 2, 4, 3})))},
           .model = {.hidden = {3}},
           .recipe = {.steps = 9, .batch = 2, .lr = 0.05, .schedule = "constant"}});
  EXPECT_NEAR(job.fit({.out = folder.path(), .existing = ExistingRun::resume}).train_loss, 3.086, 1e-3);
  EXPECT_THAT(whole_batch(*job.data().train)["x"].floats, Pointwise(FloatNear(0), x));
}

}  // namespace
}  // namespace graft::test
