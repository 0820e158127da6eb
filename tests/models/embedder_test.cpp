// ./run interop checks embeddings, the loss's gradients and the recall against sentence-transformers.

#include <algorithm>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/tiny_encoders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

class Embeddings : public ::testing::Test {
 protected:
  Embedder embedder_of(const ModelSettings& settings) {
    model = random_model(settings);
    write_encoder_export(folder / "model", *model);
    return Embedder(folder / "model", {.threads = 1});
  }

  Tensor tokens(const std::vector<int32_t>& ids) const {
    return model->graph().constant({.batch = {1, std::ssize(ids)}}, ids);
  }

  static std::vector<float> one_by_one(Embedder& embedder, const std::vector<std::string>& texts) {
    std::vector<float> rows;
    for (const std::string& words : texts) std::ranges::copy(embedder.embed(words), std::back_inserter(rows));
    return rows;
  }

  static std::vector<float> numbers_in(const Array& array) {
    std::vector<float> numbers(array.count());
    array.read(0, numbers);
    return numbers;
  }

  const ScratchFolder folder;
  std::unique_ptr<Model> model;
};

// [CLS] is 1, [SEP] 2, "the" 3, "a" 7 and "cafe" 9.
TEST_F(Embeddings, AreTheModelsResultForTheTextAsItIsCut) {
  Embedder embedder = embedder_of(tiny_encoder("bert", 0, {{"normalize", true}, {"truncate_to", 6}}));
  EXPECT_EQ(embedder.width(), 6);
  EXPECT_THAT(embedder.embed("The café"),
              all_near(evaluate((*model)(tokens({1, 3, 9, 2}), Mode::eval)), 1e-5F));
  const Tensor cut = tokens({1, 7, 7, 7, 7, 7, 7, 7, 7, 2});
  EXPECT_THAT(embedder.embed("a a a a a a a a the cafe"),
              all_near(evaluate((*model)(cut, Mode::eval)), 1e-5F));
  EXPECT_REFUSED(embedder.embed("\xff"), "UTF-8");
}

TEST_F(Embeddings, OfAClassifierAreItsFeatures) {
  Embedder embedder = embedder_of(tiny_encoder("distilbert", 3));
  EXPECT_THAT(embedder.embed("a"), all_near(evaluate(model->features(tokens({1, 7, 2}), Mode::eval)), 1e-5F));
}

TEST_F(Embeddings, DoNotDependOnTheOtherTexts) {
  Embedder embedder = embedder_of(tiny_encoder("bert", 0));
  const std::vector<std::string> texts{"a", "the cafe, the cafe", "", "a", "cafe a", "a cafe",
                                       "A", "unaffable"};
  EXPECT_THAT(embedder.embed(texts), all_near(one_by_one(embedder, texts), 1e-5F));
  EXPECT_THAT(embedder.embed({"a", "the"}), all_near(one_by_one(embedder, {"a", "the"}), 1e-5F));
  EXPECT_TRUE(embedder.embed(std::vector<std::string>{}).empty());
}

TEST_F(Embeddings, AreSavedInTheFilesOrderAPartAtATime) {
  Embedder embedder = embedder_of(tiny_encoder("bert", 0));
  const std::vector<std::string> kinds{"a", "the cafe a a", "cafe"};
  const std::vector<float> of_kinds = one_by_one(embedder, kinds);
  constexpr int64_t rounds = 5500;  // More texts than are sorted together.
  std::string table = "words\n";
  for (int64_t round = 0; round < rounds; ++round) table += join(kinds, "\n") + '\n';

  const Data data = embedder.open({.source = folder.write("texts.csv", table), .text = {"words"}});
  std::vector<int64_t> told;
  embedder.save(data, folder / "rows.npy", {.on_progress = [&](int64_t done) { told.push_back(done); }});
  EXPECT_THAT(told, ::testing::ElementsAre(16'384, 3 * rounds));

  const Array saved = read_npy(Blob::map_file(folder / "rows.npy"));
  ASSERT_THAT(saved.dims(), ::testing::ElementsAre(3 * rounds, 8));
  const std::vector<float> rows = numbers_in(saved);
  EXPECT_THAT(std::span(rows).first(of_kinds.size()), all_near(of_kinds, 1e-5F));
  EXPECT_THAT(std::span(rows).last(of_kinds.size()), all_near(of_kinds, 1e-5F));
}

TEST_F(Embeddings, LeaveTheOldFileIfTheyCannotBeFinished) {
  Embedder embedder = embedder_of(tiny_encoder("bert", 0));
  const Data data = embedder.open({.source = folder.write("texts.txt", "a\nthe\n")});
  const std::string path = folder.write("rows.npy", "old");
  const auto fail = [](int64_t /*done*/) { throw Error("stopped"); };
  EXPECT_REFUSED(embedder.save(data, path, {.on_progress = fail}), "stopped");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_REFUSED(embedder.save(data, folder / "texts.txt"), "must end in .npy");
}

TEST_F(Embeddings, OfALanguageModelAreRefused) {
  write_model_folder(folder / "llama", small_llama());
  EXPECT_REFUSED(Embedder(folder / "llama"), "is a language model (llama), which gives no embeddings");
}

}  // namespace
}  // namespace graft::test
