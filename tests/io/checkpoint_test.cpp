#include "framework/io/checkpoint.h"

#include <algorithm>
#include <csignal>
#include <numeric>

#include "framework/io/atomic_file.h"
#include "framework/io/bytes.h"
#include "framework/io/records.h"
#include "models/data/preprocessing.h"
#include "tests/support/file_size_limit.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::ElementsAre;

Metadata full_metadata() {
  return {
      .model = {{"kind", "mlp"}, {"hidden", "3"}},
      .preprocessing = Preprocessing{.task = Task::regress,
                                     .input_dims = {4},
                                     .outputs = 1,
                                     .pixel_scaling = {7, 8},
                                     .vocabulary = {"é"},
                                     .columns = {{"mass", {}, {4.5, 2}, true}, {"site", {"east", "west"}}},
                                     .target = "price",
                                     .target_scaling = {-1, 0.25},
                                     .class_names = {"only"}},
      .training = {{"data", "not UTF-8: \xff"}},
      .progress = {.step = 12,
                   .epoch = 2,
                   .position = 40,
                   .seed = UINT64_MAX,
                   .data_fingerprint = 99,
                   .best_validation = 0.0,
                   .validations_since_best = 1,
                   .seconds = 1.5,
                   .figures = {{"loss", 0.125}}}};
}

struct State {
  std::vector<float> weight{1, 2, 3, 4, 5, -6};
  std::vector<int32_t> step{12};

  std::vector<TensorToLoad> targets() {
    return {{{"weight", ElementType::f32, {2, 3}}, std::as_writable_bytes(std::span(weight))},
            {{"empty", ElementType::f32, {0, 3}}, {}},
            {{"step", ElementType::i32, {}}, std::as_writable_bytes(std::span(step))}};
  }

  std::vector<TensorToSave> sources() {
    std::vector<TensorToSave> tensors;
    for (const auto& [info, bytes] : targets()) tensors.push_back({info, bytes});
    return tensors;
  }

  bool operator==(const State&) const = default;
};

State blank_state() { return {std::vector<float>(6), {0}}; }

std::string saved_bytes() {
  std::ostringstream out;
  write_checkpoint(out, full_metadata(), State().sources());
  return out.str();
}

void open_bytes(const std::string& bytes) {
  std::istringstream in(bytes);
  const Checkpoint checkpoint(in, "run.ckpt");
}

void expect_saved_contents(Checkpoint& checkpoint) {
  State loaded = blank_state();
  checkpoint.load(loaded.targets());
  EXPECT_EQ(loaded, State());
  EXPECT_EQ(checkpoint.metadata(), full_metadata());
}

TEST(Checkpoint, KeepsTensorsAndMetadata) {
  const ScratchFolder folder;
  write_checkpoint(folder / "run.ckpt", full_metadata(), State().sources());
  Checkpoint checkpoint(folder / "run.ckpt");
  expect_saved_contents(checkpoint);
  EXPECT_EQ(read_file(folder / "run.ckpt"), saved_bytes());
}

TEST(Checkpoint, ReadsAFileOfFormatVersion1) {
  Checkpoint checkpoint(GRAFT_FIXTURES "/every-field-v1.ckpt");
  EXPECT_EQ(checkpoint.version(), 1U);
  expect_saved_contents(checkpoint);
}

TEST(Checkpoint, DISABLED_KeepsATensorOfOver2GiB) {
  const ScratchFolder folder;
  std::vector<int32_t> numbers(625'000'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const TensorInfo info{"huge", ElementType::i32, {std::ssize(numbers)}};
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(numbers));
  State state;
  std::vector<TensorToSave> sources = state.sources();
  sources.insert(sources.begin(), {info, bytes});  // First, so that the others lie beyond 2^31 bytes.
  write_checkpoint(folder / "huge.ckpt", full_metadata(), sources);

  std::ranges::fill(numbers, -1);
  State loaded = blank_state();
  std::vector<TensorToLoad> targets = loaded.targets();
  targets.push_back({info, bytes});
  Checkpoint(folder / "huge.ckpt").load(targets);
  EXPECT_EQ(loaded, state);
  int32_t expected = 0;
  EXPECT_TRUE(std::ranges::all_of(numbers, [&](int32_t number) { return number == expected++; }));
}

TEST(Checkpoint, ReadsAStreamThatCannotSeek) {
  struct Pipe : std::streambuf {
    explicit Pipe(std::string& bytes) { setg(bytes.data(), bytes.data(), bytes.data() + bytes.size()); }
  };
  std::string bytes = saved_bytes();
  Pipe pipe(bytes);
  std::istream in(&pipe);
  Checkpoint checkpoint(in, "pipe");
  expect_saved_contents(checkpoint);
}

TEST(Checkpoint, KeepsATensorOfSeveralRecordsInTheMiddleOfAStream) {
  std::vector<int32_t> saved(700'001);
  std::iota(saved.begin(), saved.end(), 0);
  std::stringstream stream;
  stream << "the host's own bytes";
  const auto start = stream.tellp();
  write_checkpoint(stream, {}, {{{{"big", ElementType::i32, {700'001}}, std::as_bytes(std::span(saved))}}});

  std::vector<int32_t> loaded(saved.size());
  Checkpoint checkpoint(stream.seekg(start), "stream");
  checkpoint.read("big", std::as_writable_bytes(std::span(loaded)));
  EXPECT_TRUE(loaded == saved);
  EXPECT_EQ(checkpoint.metadata(), Metadata());
}

TEST(Checkpoint, RefusesEveryFlippedByteAndEveryPrefix) {
  const std::string whole = saved_bytes();
  for (size_t place = 0; place < whole.size(); ++place) {
    std::string flipped = whole;
    flipped[place] ^= 1;
    EXPECT_REFUSED(open_bytes(flipped),
                   place < 8 ? "run.ckpt: is not a Graft checkpoint" : "run.ckpt: damaged");
    EXPECT_REFUSED(open_bytes(whole.substr(0, place)),
                   place == 0 ? "run.ckpt: is empty" : "run.ckpt: truncated");
  }
  EXPECT_REFUSED(open_bytes(whole + '\0'), "goes on after its last tensor");
}

TEST(Checkpoint, RefusesANewerVersionByName) {
  std::ostringstream out("GRAFTCKP", std::ios::ate);
  write_record(out, bytes_of(uint32_t{7}));
  EXPECT_REFUSED(open_bytes(out.str()), "format version 7, and this Graft reads up to version 4");
}

TEST(Checkpoint, ListsAllDifferencesAndWritesNothing) {
  std::istringstream in(saved_bytes());
  Checkpoint checkpoint(in, "run.ckpt");
  State loaded = blank_state();
  std::vector<TensorToLoad> targets = loaded.targets();
  targets[0].info.dims = {3, 2};
  targets[1].info.name = "head";

  EXPECT_EQ(refusal_of([&] { checkpoint.load(targets); }),
            "run.ckpt: its tensors do not match the model's\n"
            "  missing from the file: head\n"
            "  only in the file: empty\n"
            "  of another shape: weight (f32 [2, 3] in the file, f32 [3, 2] in the model)");
  EXPECT_EQ(loaded, blank_state());

  const LoadReport report =
      checkpoint.load(targets, {.allow_missing = true, .allow_extra = true, .allow_misshapen = true});
  EXPECT_THAT(report.misshapen, ElementsAre("weight"));
  EXPECT_EQ(loaded.weight, blank_state().weight);
  EXPECT_THAT(loaded.step, ElementsAre(12));
}

TEST(Checkpoint, RefusesToSaveWhatCouldNotBeLoaded) {
  State state;
  std::ostringstream out;
  std::vector<TensorToSave> tensors = state.sources();
  tensors[1].info.name = "weight";
  EXPECT_REFUSED(write_checkpoint(out, {}, tensors), "two tensors are named 'weight'");
  tensors[0].info.dims = {7};
  EXPECT_REFUSED(write_checkpoint(out, {}, tensors), "needs 28 bytes, but was given 24");
  EXPECT_EQ(out.str(), "");
}

TEST(AtomicSave, AWriteThatRunsOutOfRoomLeavesTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("run.ckpt", saved_bytes());
  Checkpoint open_meanwhile(path);

  const std::string refusal = refusal_of([&] {
    const FileSizeLimit full_disk(100);
    write_checkpoint(path, {}, blank_state().sources());
  });

  EXPECT_EQ(refusal, path + ": cannot write: File too large");
  EXPECT_EQ(read_file(path), saved_bytes());
  EXPECT_FALSE(std::filesystem::exists(path + ".partial"));

  write_checkpoint(path, {}, blank_state().sources());
  expect_saved_contents(open_meanwhile);
}

TEST(AtomicSave, AKilledSaveLeavesTheOldFileAndTheNextClearsUp) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  const auto die_midway = [](std::ostream& out) {
    out << "half of something long" << std::flush;
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_atomically(path, die_midway), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path), "old");

  write_atomically(path, [](std::ostream& out) { out << "new"; });
  EXPECT_EQ(read_file(path), "new");
  EXPECT_FALSE(std::filesystem::exists(path + ".partial"));
}

TEST(AtomicSave, TwoSavesAtOnceDoNotMix) {
  const ScratchFolder folder;
  write_atomically(folder / "file", [&](std::ostream& out) {
    out << "first" << std::flush;
    EXPECT_REFUSED(write_atomically(folder / "file", [](std::ostream& other) { other << "second"; }),
                   "another save");
  });
  EXPECT_EQ(read_file(folder / "file"), "first");
}

TEST(AtomicSave, NamesBadPaths) {
  const ScratchFolder folder;
  const auto write_new = [](std::ostream& out) { out << "new"; };
  EXPECT_REFUSED(write_atomically(folder / "no/file", write_new), "no/file: cannot write: No such file");
  EXPECT_REFUSED(write_atomically(folder.path(), write_new), "not a regular file");
  EXPECT_REFUSED(Checkpoint(folder.path()), "is a folder");
}

}  // namespace
}  // namespace graft::test
