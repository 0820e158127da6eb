#include <set>

#include "models/data/encoder_texts/text_reader.h"
#include "models/data/open_data.h"
#include "models/data/text/padded_lengths.h"
#include "models/train/sampler.h"
#include "tests/support/batches.h"
#include "tests/support/files.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// [CLS] is 1, [SEP] 2, "the" 3, "a" 7 and "cafe" 9.
class EncoderTexts : public ::testing::Test {
 protected:
  Data open(const std::string& name, const std::string& contents, DataOptions options = {}) const {
    options.source = folder.write(name, contents);
    if (!options.preprocessing) options.preprocessing = bare;
    if (options.valid.empty() && !options.valid_fraction) options.valid_fraction = 0;
    return open_data(options);
  }

  Preprocessing classifier(std::vector<std::string> labels) const {
    Preprocessing model = bare;
    model.task = Task::classify;
    model.outputs = std::ssize(labels);
    model.class_names = std::move(labels);
    return model;
  }

  static std::vector<int32_t> ints_of(const SharedDataset& data, std::string_view field) {
    return whole_batch(*data)[field].ints;
  }

  const ScratchFolder folder;
  const Preprocessing bare{
      .task = Task::embed, .input_dims = {12}, .files = {{"tokenizer.json", word_piece_tokenizer().json()}}};
  const DataOptions by_team{.text = {"message"}, .target = "team"};
  const std::string tickets = "id,message,team\n1,the,red\n2,\"a, cafe\",blue\n3,a,red\n4,cafe,blue\n";
};

TEST_F(EncoderTexts, ATableGivesPaddedTextsAndTheirClasses) {
  const Data data = open("a.csv", "message,team\nthe,red\na the cafe a,blue\n", by_team);
  EXPECT_THAT(ints_of(data.train, "x"), ElementsAre(1, 3, 2, 0, 0, 0, 1, 7, 3, 9, 7, 2));
  EXPECT_THAT(ints_of(data.train, "mask"), ElementsAre(1, 1, 1, 0, 0, 0, 1, 1, 1, 1, 1, 1));
  EXPECT_EQ(ints_of(data.train, "types"), std::vector(12, 0));
  EXPECT_THAT(ints_of(data.train, "y"), ElementsAre(1, 0));
  EXPECT_THAT(data.preprocessing.class_names, ElementsAre("blue", "red"));
  EXPECT_EQ(data.longest, 6);
}

TEST_F(EncoderTexts, ATokenThatTheModelLacksIsRefused) {
  Preprocessing model = bare;
  model.files["config.json"] = R"({"vocab_size": 9})";
  const TextReader reader(model, "small");
  EXPECT_EQ(reader.pack(std::vector<std::string_view>{"the a"}).length_of(0), 4);
  EXPECT_REFUSED(reader.pack(std::vector<std::string_view>{"a cafe"}),
                 "the tokenizer gives the id 9, and the model has only 9 tokens");
}

TEST_F(EncoderTexts, FilesAsPeopleSaveThemGiveTheCleanOnesSamples) {
  const uint64_t clean = open("a.csv", tickets, by_team).fingerprint;
  const auto expect_same = [&](const std::string& name, const std::string& contents) {
    EXPECT_EQ(open(name, contents, by_team).fingerprint, clean) << name;
  };
  expect_same("excel.csv", "\xEF\xBB\xBFMessage;Team\r\nthe;red\r\na, cafe;blue\r\n;\r\na;red\r\ncafe;blue");
  expect_same("titled.tsv", "Tickets\n\nteam\tmessage\nred\tthe\nblue\ta, cafe\nred \ta\nblue\tcafe\n");
  expect_same("a.jsonl",
              "\xEF\xBB\xBF{\"message\":\"the\",\"team\":\"red\",\"tags\":[]}\r\n\r\n"
              "{\"team\":\"blue\",\"message\":\"a, cafe\"}\r\n{\"message\":\"a\",\"team\":\"red\"}\r\n"
              "{\"message\":\"cafe\",\"team\":\"blue\"}");
  EXPECT_NE(open("other.csv", tickets + "5,a,blue\n", by_team).fingerprint, clean);
}

TEST_F(EncoderTexts, APairIsCutLongestFirstAndHasTypes) {
  const DataOptions pairs{.context = 8, .text = {"s", "t"}, .target = "y"};
  const Data data = open("a.csv", "s,t,y\na a a a a a,the,0\na a a,the the the,1\n", pairs);
  EXPECT_THAT(ints_of(data.train, "x"), ElementsAre(1, 7, 7, 7, 7, 2, 3, 2, 1, 7, 7, 2, 3, 3, 3, 2));
  EXPECT_THAT(ints_of(data.train, "types"), ElementsAre(0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_THAT(data.notes, Contains(HasSubstr("2 of 2 records are longer than 8 tokens")));

  DataOptions cramped = pairs;
  cramped.context = 4;
  EXPECT_REFUSED(open("a.csv", "s,t,y\na,a,0\na,a,1\n", cramped), "it must be at least 5");
}

TEST_F(EncoderTexts, JsonNumbersAndBooleansFollowTheRulesOfTables) {
  const auto open_with = [&](const char* first, const char* second, std::optional<Task> task = {}) {
    const std::string lines =
        text(R"({"text":"a","y":)", first, "}\n", R"({"text":"the","y":)", second, "}\n");
    return open("a.jsonl", lines, {.task = task, .target = "y"}).preprocessing;
  };
  EXPECT_THAT(open_with("true", "false").class_names, ElementsAre("false", "true"));
  EXPECT_THAT(open_with("1", "0").class_names, ElementsAre("0", "1"));
  EXPECT_THAT(open_with("10", "9", Task::classify).class_names, ElementsAre("9", "10"));
  EXPECT_EQ(open_with("10", "9").task, Task::regress);
  EXPECT_DOUBLE_EQ(open_with("1.125", "2.125").target_scaling.mean, 1.625);
  EXPECT_REFUSED(open_with("1", "[2]"), "a.jsonl: line 2: 'y' must be text, not a list");
}

TEST_F(EncoderTexts, EmptyCellsAreLeftOutButPredicted) {
  const std::string gaps = tickets + "5,,red\n6,the,\n";
  const Data data = open("a.csv", gaps, by_team);
  EXPECT_EQ(data.train->size(), 4);
  EXPECT_THAT(data.notes, Contains(HasSubstr("rows without a text are left out: 1, the first on line 6")));
  EXPECT_THAT(data.notes, Contains(HasSubstr("rows without 'team' are left out: 1, the first on line 7")));
  EXPECT_EQ(
      open("a.csv", gaps, {.purpose = Purpose::predict, .preprocessing = data.preprocessing}).all->size(), 6);
}

TEST_F(EncoderTexts, AMissingFlagOrColumnGetsTheListOfColumns) {
  const std::string columns = "line 1 has 'id', 'message', 'team'";
  EXPECT_REFUSED(open("a.csv", tickets), columns + "; name the columns to read with");
  EXPECT_REFUSED(open("a.csv", tickets, {.target = "team"}), columns + "; name the columns to read with");
  EXPECT_REFUSED(open("a.csv", tickets, {.text = {"message"}}), "name the column to predict");
  EXPECT_REFUSED(open("a.csv", tickets, {.text = {"message"}}), columns);
  EXPECT_REFUSED(open("a.jsonl", R"({"body":"a","team":"red"})", by_team),
                 "no record has 'message'; line 1 has 'body', 'team'");
  EXPECT_REFUSED(open("a.csv", tickets, {.text = {"team"}, .target = "team"}),
                 "both the text and the target");
  EXPECT_REFUSED(open("a.txt", "a\n"), "has texts alone");
}

TEST_F(EncoderTexts, AnUnseenClassIsLeftOutOfValidationAndRefusedInEvaluation) {
  const std::string later = "message,team\na,red\nthe,green\n";
  DataOptions options = by_team;
  options.valid = folder.write("later.csv", later);
  const Data data = open("a.csv", tickets, options);
  EXPECT_THAT(ints_of(data.valid, "y"), ElementsAre(1));
  EXPECT_THAT(data.notes, Contains(HasSubstr("that the training data lack, such as 'green'")));

  options.purpose = Purpose::evaluate;
  options.preprocessing = data.preprocessing;
  EXPECT_REFUSED(open("later.csv", later, options),
                 "line 3, column 'team': 'green' is not one of the model's");
}

TEST_F(EncoderTexts, AHeadIsKeptOnlyForItsOwnClasses) {
  DataOptions options = by_team;
  const auto classes_from = [&](const std::vector<std::string>& labels, const std::string& model) {
    options.preprocessing = classifier(labels);
    options.model = model;
    return open("a.csv", tickets, options).preprocessing.class_names;
  };
  EXPECT_THAT(classes_from({"RED", "BLUE"}, folder.path()), ElementsAre("RED", "BLUE"));
  EXPECT_THAT(classes_from({"red", "green"}, folder.path()), ElementsAre("blue", "red"));
  EXPECT_THAT(classes_from({"red", "green", "blue"}, folder.path()), ElementsAre("blue", "red"));
  EXPECT_THAT(classes_from({"red", "green", "blue"}, "run.ckpt"), ElementsAre("red", "green", "blue"));
}

TEST_F(EncoderTexts, APublishedClassifierTakesItsLabelsOrTheirNumbers) {
  const DataOptions options{
      .purpose = Purpose::evaluate, .preprocessing = classifier({"NO", "YES"}), .target = "y"};
  EXPECT_THAT(ints_of(open("a.csv", "text,y\na,yes\nthe,no\n", options).all, "y"), ElementsAre(1, 0));
  EXPECT_THAT(ints_of(open("a.csv", "text,y\na,1\nthe,0\n", options).all, "y"), ElementsAre(1, 0));
  EXPECT_REFUSED(open("a.csv", "text,y\na,1\nthe,2\n", options), "'2' is not one of the model's classes");
}

TEST_F(EncoderTexts, EqualTextsToMatchHaveEqualIds) {
  const Data data = open("a.csv", "q,d\na,the\nA,cafe\nthe,a\ncafe,\n", {.text = {"q"}, .match = "d"});
  EXPECT_EQ(data.preprocessing.task, Task::embed);
  EXPECT_THAT(ints_of(data.train, "text_id"), ElementsAre(0, 0, 1));
  EXPECT_THAT(ints_of(data.train, "match_id"), ElementsAre(1, 2, 0));
  EXPECT_THAT(ints_of(data.train, "match_x"), ElementsAre(1, 3, 2, 1, 9, 2, 1, 7, 2));
  EXPECT_THAT(data.notes, Contains(HasSubstr("rows with an empty text are left out: 1")));
}

TEST_F(EncoderTexts, MatchesThatAreAllAlikeAreRefused) {
  EXPECT_REFUSED(open("a.csv", "q,d\na,the\ncafe,The\n", {.text = {"q"}, .match = "d"}),
                 "every text of 'd' has the same tokens");
}

TEST_F(EncoderTexts, ATextFileHasATextOnEachLine) {
  const Data data = open("a.txt", "a, the\r\n\r\ncafe", {.purpose = Purpose::predict});
  EXPECT_THAT(ints_of(data.all, "x"), ElementsAre(1, 7, 10, 3, 2, 1, 9, 2, 0, 0));
}

TEST_F(EncoderTexts, ManyLengthsNeedFewPlansAndLittlePadding) {
  std::string table = "text,y\n";
  for (int row = 0; row < 5000; ++row)
    table += text(join(std::vector<std::string>(1 + row % 60, "a"), " "), ',', row % 2, '\n');
  const Data data = open_data(
      {.source = folder.write("a.csv", table), .preprocessing = bare, .context = 64, .target = "y"});
  EXPECT_EQ(data.valid->size(), 400);

  std::set<int64_t> lengths;
  int64_t tokens = 0;
  int64_t padded = 0;
  Sampler(*data.train, {.batch = 32, .shuffle = true}).for_each_batch([&](const Batch& batch) {
    const FieldValues& mask = batch["mask"];
    lengths.insert(mask.dims[1]);
    tokens += std::ranges::count(mask.ints, 1);
    padded += std::ssize(mask.ints);
  });
  EXPECT_LE(lengths.size(), PaddingOptions().most_lengths);
  EXPECT_LT(padded, tokens * 103 / 100);
}

TEST_F(EncoderTexts, TheTokenizersConfigOverridesItsFileUnlessItsClassIsThePlainOne) {
  Preprocessing model = bare;
  const std::vector<std::string_view> texts{"THE a"};
  model.files["tokenizer_config.json"] = R"({"do_lower_case": false, "tokenizer_class": "BertTokenizer"})";
  EXPECT_THAT(ints_of(TextReader(model, "m").dataset(texts), "x"), ElementsAre(1, 0, 7, 2));
  model.files["tokenizer_config.json"] =
      R"({"do_lower_case": false, "tokenizer_class": "PreTrainedTokenizerFast"})";
  EXPECT_THAT(ints_of(TextReader(model, "m").dataset(texts), "x"), ElementsAre(1, 3, 7, 2));
}

TEST_F(EncoderTexts, ATextIsNotCutAtItsEndIfTheModelWantsItsStartCut) {
  Preprocessing model = bare;
  model.input_dims = {4};
  model.files["tokenizer_config.json"] = R"({"truncation_side": "left"})";
  std::vector<std::string_view> texts{"the a"};
  EXPECT_THAT(ints_of(TextReader(model, "m").dataset(texts), "x"), ElementsAre(1, 3, 7, 2));
  texts.emplace_back("the a cafe");
  EXPECT_REFUSED(TextReader(model, "m").dataset(texts), "shorten text 2");
}

TEST_F(EncoderTexts, ASentenceTransformersFolderCanAskForLowerCase) {
  TokenizerFile cased = word_piece_tokenizer();
  cased.normalizer = "null";
  Preprocessing model = bare;
  model.files["tokenizer.json"] = cased.json();
  const std::vector<std::string_view> texts{"THE a"};
  EXPECT_THAT(ints_of(TextReader(model, "m").dataset(texts), "x"), ElementsAre(1, 0, 7, 2));
  model.files["sentence_bert_config.json"] = R"({"do_lower_case": true})";
  EXPECT_THAT(ints_of(TextReader(model, "m").dataset(texts), "x"), ElementsAre(1, 3, 7, 2));
}

}  // namespace
}  // namespace graft::test
