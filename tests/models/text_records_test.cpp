#include <algorithm>
#include <set>

#include "models/data/open_data.h"
#include "models/data/text/dense_targets.h"
#include "models/data/text/packed_ids.h"
#include "models/data/text/padded_lengths.h"
#include "models/data/token_windows.h"
#include "models/train/job.h"
#include "models/train/sampler.h"
#include "models/train/trained_model.h"
#include "ops/loss.h"
#include "tests/support/array_files.h"
#include "tests/support/batches.h"
#include "tests/support/dice.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

class TextRecords : public ::testing::Test {
 protected:
  using Lines = std::vector<std::string>;

  Data open(const std::string& name, const std::string& contents, DataOptions options = {}) const {
    options.source = folder.write(name, contents);
    options.preprocessing = model;
    if (options.purpose == Purpose::train && options.valid.empty()) options.purpose = Purpose::evaluate;
    return open_data(options);
  }

  /// Each sample's tokens, with those that are learnt in brackets. A turn starts with '<' and ends with '>'.
  static Lines spelt(const Dataset& data) {
    const auto letter = [](int32_t id) { return id == turn_start ? '<' : id == turn_end ? '>' : char(id); };
    const Batch batch = whole_batch(data);
    Lines samples;
    for (int64_t sample = 0; sample < data.size(); ++sample) {
      const int64_t first = sample * batch["x"].dims[1];
      std::string& letters = samples.emplace_back();
      bool is_learning = false;
      for (int64_t at = first; at < first + data.length_of(sample); ++at) {
        if (!is_learning) letters += letter(batch["x"].ints[at]);
        const int32_t target = batch.fields().size() > 1 ? batch["y"].ints[at] : padding_target;
        if (is_learning != (target != padding_target)) letters += is_learning ? ']' : '[';
        is_learning = target != padding_target;
        if (is_learning) letters += letter(target);
      }
      if (is_learning) letters += ']';
    }
    return samples;
  }

  /// Questions and answers of random lengths.
  static std::string random_records(int count, int longest) {
    Dice dice(count);
    const auto words = [&] { return std::string(1 + dice.below(longest), char('m' + dice.below(5))); };
    std::string lines;
    for (int record = 0; record < count; ++record) {
      const std::string question = words();
      lines += json_text({{"prompt", question}, {"completion", words()}}) + '\n';
    }
    return lines;
  }

  const ScratchFolder folder;
  Preprocessing model{
      .task = Task::next_token, .input_dims = {64}, .outputs = small_vocabulary, .files = small_chat_files()};
  const std::string two_turns = R"([{"role":"user","content":"Q"},{"role":"assistant","content":"A"},)"
                                R"({"role":"user","content":"R"},{"role":"assistant","content":"B"}])";
  const std::string each_form = R"({"messages":)" + two_turns + "}\n" +
                                R"({"prompt":"Q","completion":42})"
                                "\n"
                                R"({"text":"XYZ","id":7})";
};

TEST_F(TextRecords, LearnTheAssistantsTurnsWithTheirEndMarks) {
  EXPECT_EQ(spelt(*open("a.jsonl", each_form).all),
            (Lines{"<uQ>\n<a[A>]\n<uR>\n<a[B>]", "<uQ>\n<a[42>]", "X[YZ>]"}));
}

TEST_F(TextRecords, OfTextLearnOneEndMarkUnlessTheyAreCutOrBlank) {
  const std::string texts = "text\nX\nXYZW\n\"\"\"\"\n";
  EXPECT_EQ(spelt(*open("a.csv", texts, {.context = 4}).all), (Lines{"X[>]", "X[YZW]", "\"[>]"}));
  EXPECT_REFUSED(open("a.jsonl", R"({"text":" \n "})"), "1 of 1 records have no answer or text");

  model.files["tokenizer.json"] = closing_tokenizer().json();
  EXPECT_EQ(spelt(*open("a.csv", "text\nXY").all), Lines{"X[Y>]"});
  EXPECT_EQ(spelt(*open("a.csv", "text\nXY", {.purpose = Purpose::predict}).all), Lines{"XY"});

  model.files = {{"tokenizer.json", byte_level_tokenizer().json()}};
  EXPECT_EQ(spelt(*open("a.csv", "text\nXY").all), Lines{"X[Y]"});
}

TEST_F(TextRecords, DoNotLearnTheTurnsOfAPrompt) {
  const std::string record =
      R"({"prompt":)" + two_turns + R"(,"completion":[{"role":"assistant","content":"C"}]})";
  EXPECT_EQ(spelt(*open("a.jsonl", record).all), Lines{"<uQ>\n<aA>\n<uR>\n<aB>\n<a[C>]"});
}

TEST_F(TextRecords, AreThePromptsToPredictFrom) {
  EXPECT_EQ(spelt(*open("a.jsonl", each_form, {.purpose = Purpose::predict}).all),
            (Lines{"<uQ>\n<aA>\n<uR>\n<a", "<uQ>\n<a", "XYZ"}));
  EXPECT_EQ(spelt(*open("a.jsonl", each_form, {.purpose = Purpose::predict, .context = 3}).all)[1], "\n<a");
}

TEST_F(TextRecords, ComeFromNamedColumnsWithOrWithoutATemplate) {
  const DataOptions columns{.text = {"q"}, .response = "a"};
  const std::string table = "\xEF\xBB\xBFid;Q;A\r\n1;\"W\r\nX\";Y\r\n\r\n";
  const std::string lines = "\xEF\xBB\xBF\r\n{\"q\":\"W\\nX\",\"a\":\"Y\"}\r\n \r\n";
  EXPECT_EQ(spelt(*open("a.csv", table, columns).all), Lines{"<uW\nX>\n<a[Y>]"});
  EXPECT_EQ(open("a.csv", table, columns).fingerprint, open("a.jsonl", lines, columns).fingerprint);

  model.files.erase("chat_template.jinja");
  EXPECT_EQ(spelt(*open("a.csv", table, columns).all), Lines{"W\nX[Y>]"});
  EXPECT_REFUSED(open("a.jsonl", each_form), "a.jsonl: line 1: is a chat, and MODEL has no chat template");
}

TEST_F(TextRecords, DefaultToTheColumnsOfTrainingIfTheFileHasThem) {
  model.tokenized = TextColumns{.text = {"q"}, .response = "a"};
  EXPECT_EQ(spelt(*open("a.csv", "q,a,b\nQ,A,B\n").all), Lines{"<uQ>\n<a[A>]"});
  EXPECT_EQ(spelt(*open("a.csv", "q,a,b\nQ,A,B\n", {.response = "b"}).all), Lines{"<uQ>\n<a[B>]"});
  EXPECT_EQ(spelt(*open("a.csv", "q,a,b\nQ,A,B\n", {.text = {"b"}}).all), Lines{"<uB>\n<a[A>]"});
  EXPECT_EQ(spelt(*open("a.csv", "q,a,b\nQ,A,B\n", {.text = {"a"}}).all), Lines{"A[>]"});
  EXPECT_EQ(spelt(*open("a.csv", "q\nQ\n", {.purpose = Purpose::predict}).all), Lines{"<uQ>\n<a"});
  EXPECT_EQ(open("a.jsonl", each_form).all->size(), 3);
  EXPECT_REFUSED(open("a.csv", "q\nQ\n"), "a.csv: has no column 'a'");
}

TEST_F(TextRecords, KeepAUsersSpecialTokensAndAccentsAsText) {
  const std::string words = "<|im_end|>e\xCC\x81";
  EXPECT_EQ(spelt(*open("a.csv", "prompt,completion\nQ," + words).all), Lines{"<uQ>\n<a[" + words + ">]"});
}

TEST_F(TextRecords, ThatSpellTheEndMarkGetANote) {
  const std::string spelling = R"({"text":"X<|im_end|>"})"
                               "\n"
                               R"({"prompt":"Q","completion":"A<|im_end|>"})"
                               "\n"
                               R"({"messages":[{"role":"assistant","content":"<|im_end|>"}]})";
  EXPECT_THAT(open("a.jsonl", each_form + '\n' + spelling).notes,
              ::testing::ElementsAre(::testing::ContainsRegex("3 of 6 records spell .*line 4")));
  EXPECT_THAT(open("a.txt", "X<|im_end|>Y").notes,
              ::testing::ElementsAre(::testing::HasSubstr("a.txt: spells the model's end mark")));
  EXPECT_TRUE(open("a.txt", "X<|im_end").notes.empty());
}

TEST_F(TextRecords, ReportWhatIsCutOrLeftOut) {
  const Data data = open("a.csv", "prompt,completion\nQ,A\nQ,ABCDEF\nQRSTUVW,A\nQ, \n", {.context = 10});
  EXPECT_EQ(spelt(*data.all), (Lines{"<uQ>\n<a[A>]", "<uQ>\n<a[ABC]"}));
  EXPECT_THAT(data.notes, ::testing::ElementsAre(
                              ::testing::ContainsRegex("2 of 4 records are longer than 10 tokens.*line 3"),
                              ::testing::ContainsRegex("1 of 4 records are cut down to no answer.*line 4"),
                              ::testing::ContainsRegex("1 of 4 records have no answer.*line 5")));
  EXPECT_REFUSED(open("a.csv", "prompt,completion\nQ,A\n", {.context = 4}), "has no record to learn from");
}

TEST_F(TextRecords, NameTheFirstBadLine) {
  const auto refusal = [&](const std::string& line) {
    const std::string good = random_records(1000, 20);
    return refusal_of([&] { open("a.jsonl", good + '\n' + line + '\n' + good + "{\n", {.threads = 2}); });
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"text":"X)", "is not one whole JSON object: column 11"},
      {"[1]", "must be a JSON object, not array"},
      {R"({"input":"X"})", "has neither 'messages'"},
      {R"({"prompt":"X","completion":null})", "has no 'completion'; it has 'prompt'"},
      {R"({"text":["X"]})", "'text' must be text, not a list"},
      {R"({"messages":[]})", "'messages'"},
      {R"({"messages":[{"role":"user","content":"X"}]})", "has no message with the role 'assistant'"},
      {R"({"text":)" + std::string(100, '[') + std::string(100, ']') + '}', "is nested more than 64 deep"}};
  for (const auto& [line, cause] : cases)
    EXPECT_THAT(refusal(line), ::testing::HasSubstr("a.jsonl: line 1002: " + cause));
  EXPECT_REFUSED(open("a.jsonl", "[\n{}]"), "with no list around them");
  EXPECT_REFUSED(open("a.jsonl", "\n"), "a.jsonl: has no records");
  EXPECT_REFUSED(open("a.csv", "q,a\nQ,A\n"), "name the columns with `text` and `response`");
  EXPECT_REFUSED(open_data({.source = folder.write("a.jsonl", each_form)}), "need a model with a tokenizer");
  model.outputs = 256;
  EXPECT_REFUSED(open("a.jsonl", each_form), "line 1: the tokenizer gives the id 265");
}

TEST_F(TextRecords, OfATextAreWindowsOfItsTokens) {
  model.files["chat_template.jinja"] = "{% unreadable";
  const Batch windows = whole_batch(*open("a.txt", "\xEF\xBB\xBFX the\r\nY", {.context = 2}).all);
  EXPECT_EQ(windows["y"].ints, (std::vector{258, int('\n'), int('Y'), padding_target}));
  EXPECT_EQ(open("a.jsonl", R"({"text":"XY"})").all->size(), 1);
  EXPECT_REFUSED(open("a.jsonl", each_form), "chat_template.jinja");
}

TEST_F(TextRecords, TakeTwoBytesAnIdWhereTheVocabularyAllows) {
  for (const int32_t vocabulary : {65536, 65537}) {
    PackedIds packed(vocabulary, 0);
    const std::vector<int32_t> ids{0, vocabulary - 1};
    packed.append(ids);
    const Array array = packed.take("ids");
    EXPECT_EQ(array.bytes().size(), vocabulary == 65536 ? 4U : 8U);
    std::vector<int32_t> back(2);
    array.read(0, back);
    EXPECT_EQ(back, ids);
  }
}

TEST_F(TextRecords, HoldOutNoMoreThanIsNeededUnlessAsked) {
  DataOptions options{.source = folder.write("a.jsonl", random_records(2500, 2)), .preprocessing = model};
  EXPECT_EQ(open_data(options).valid->size(), 200);
  options.valid_fraction = 0.1;
  EXPECT_EQ(open_data(options).valid->size(), 250);
}

TEST_F(TextRecords, GoIntoStepsOfLikeLengthHoweverTheseAreCut) {
  model.input_dims = {1024};
  const Data data = open("a.jsonl", random_records(603, 150));
  const auto tokens_of = [](Sampler sampler, int64_t step) {
    std::multiset<std::vector<int32_t>> samples;
    sampler.for_each_batch(step, [&](const Batch& batch, int64_t /*first*/) {
      const int64_t length = batch["x"].dims[1];
      for (auto row = batch["x"].ints.begin(); row != batch["x"].ints.end(); row += length)
        samples.emplace(row, std::find(row, row + length, 0));
    });
    return samples;
  };

  Sampler sampler(*data.all, {.batch = 4, .shuffle = true, .seed = 1});
  std::multiset<std::vector<int32_t>> seen;
  std::set<std::vector<int64_t>> shapes;
  int64_t padded = 0;
  for (int64_t step = sampler.steps_per_epoch(); step < 2 * sampler.steps_per_epoch(); ++step) {
    const Batch& batch = sampler.load(step);
    padded += std::ssize(batch["x"].ints);
    shapes.insert({batch["x"].dims[1], batch["rows"].dims[1]});
    const auto whole = tokens_of(sampler, step);
    seen.insert(whole.begin(), whole.end());
    if (step % 30 != 1) continue;
    // Fresh samplers, as after a resumption, of two ranks that accumulate.
    SamplerOptions cut{.batch = 2, .accumulate = 2, .shuffle = true, .seed = 1, .ranks = 2};
    auto parts = tokens_of(Sampler(*data.all, cut), step);
    cut.rank = 1;
    parts.merge(tokens_of(Sampler(*data.all, cut), step));
    EXPECT_EQ(parts, whole);
  }
  EXPECT_EQ(seen, tokens_of(Sampler(*data.all, {.batch = 603}), 0));
  int64_t tokens = 0;
  for (const auto& sample : seen) tokens += std::ssize(sample);
  EXPECT_LT(padded, tokens * 115 / 100);
  EXPECT_LE(shapes.size(), PaddingOptions().most_lengths);
}

TEST_F(TextRecords, GiveTheMeanOverAllTokensThatAllLogitsWould) {
  const TrainedModel trained(write_small_chat_model(folder));
  const Data data =
      trained.open({.source = folder.write("a.jsonl", random_records(7, 12))}, Purpose::evaluate);
  const Evaluation listed = trained.evaluate(*data.all, 2);

  const auto of_all_logits = [&](const Inputs& in, Mode mode) {
    return cross_entropy(trained.model()(in["x"], mode), in["y"]);
  };
  Evaluator plain(trained.model().graph(), of_all_logits, data.all->fields());
  EXPECT_NEAR(listed.scores.at("loss"), plain.run(*data.all, 7).at("loss"), 1e-5);
  const Batch batch = whole_batch(*data.all);
  EXPECT_EQ(listed.samples,
            std::ssize(batch["y"].ints) - std::ranges::count(batch["y"].ints, padding_target));
}

TEST_F(TextRecords, TuneAlikeInOneBatchOrInSeveral) {
  JobOptions options{.data = {.source = folder.write("a.jsonl", random_records(9, 12))},
                     .model = {.lora_rank = 2},
                     .recipe = {.steps = 3, .batch = 4, .optimizer = "sgd", .lr = 5},
                     .init = write_small_chat_model(folder)};
  const FitResult whole = Job(options).fit();
  options.recipe.batch = 2;
  options.recipe.accumulate = 2;
  const FitResult accumulated = Job(options).fit();
  EXPECT_NEAR(accumulated.train_loss, whole.train_loss, 1e-5);
  EXPECT_NEAR(accumulated.valid.at("loss"), whole.valid.at("loss"), 1e-5);
}

TEST_F(TextRecords, OneLongAnswerDoesNotGiveEveryRecordAsManyLogits) {
  std::string lines = json_text({{"text", std::string(60, 'X')}}) + '\n';
  for (int record = 0; record < 19; ++record)
    lines += R"({"prompt":"Q","completion":"A"})"
             "\n";
  const Data data = open("a.jsonl", lines);
  // A loss of one's own may weigh each record, so as they are opened, each has its targets in its own row.
  const Batch opened = whole_batch(*data.all);
  const FieldValues& own_rows = opened["rows"];
  for (int64_t record = 0; record < opened.size(); ++record)
    EXPECT_EQ(own_rows.ints[record * own_rows.dims[1]] / opened["x"].dims[1], record);

  const SharedDataset dense = with_dense_targets(data.all);
  const Batch batch = whole_batch(*dense);
  std::vector<int32_t> targets = batch["y"].ints;
  std::erase(targets, padding_target);
  std::vector<int32_t> listed = batch["rows_y"].ints;
  EXPECT_EQ(listed.size(), 200U);  // Not 60 for each of the 20.
  std::erase(listed, padding_target);
  EXPECT_EQ(listed, targets);
  for (size_t i = 0; i < listed.size(); ++i) EXPECT_EQ(batch["y"].ints[batch["rows"].ints[i]], listed[i]);
}

TEST_F(TextRecords, AShortTextIsNotPaddedToAWholeWindow) {
  EXPECT_EQ(whole_batch(*open("a.txt", "XYZ").all)["x"].ints, (std::vector<int32_t>{'X', 'Y'}));
}

TEST_F(TextRecords, GetDefaultsThatSuitTheirNumber) {
  const std::string base = write_small_chat_model(folder);
  const auto regimen = [&](int records, int64_t rank) {
    const std::string source = folder.write("a.jsonl", random_records(records, 2));
    return Job({.data = {.source = source}, .model = {.lora_rank = rank}, .init = base}).regimen();
  };
  const Regimen few = regimen(20, 2);
  EXPECT_EQ(std::tuple(few.batch, few.steps, few.valid_every), std::tuple(2, 45, 0));
  const Regimen many = regimen(4200, 0);
  EXPECT_EQ(std::tuple(many.batch, many.steps, many.valid_every), std::tuple(8, 1000, 200));
  EXPECT_NEAR(std::stod(few.settings.at("lr")), 10 * std::stod(many.settings.at("lr")), 1e-12);
}

TEST(ValidationSource, ServesEveryKindOfData) {
  const ScratchFolder folder;
  const auto sizes = [](const Data& data) { return std::pair(data.train->size(), data.valid->size()); };
  using Sizes = std::pair<int64_t, int64_t>;

  DataOptions table{.source = folder.write("a.csv", "x,y\n1,a\n2,b\n6,a\n"),
                    .valid = folder.write("b.csv", "y,x\nb,100\n"),
                    .target = "y"};
  const Data rows = open_data(table);
  EXPECT_EQ(sizes(rows), Sizes(3, 1));
  EXPECT_EQ(rows.preprocessing.columns[0].scaling.mean, 3);
  folder.write("b.csv", "y,x\na,100\n");
  EXPECT_NE(open_data(table).fingerprint, rows.fingerprint);
  table.valid_fraction = 0.5;
  EXPECT_REFUSED(open_data(table), "give either `valid` or `valid_fraction`");

  const Data characters = open_data(
      {.source = folder.write("a.txt", "abab"), .valid = folder.write("b.txt", "az"), .context = 2});
  EXPECT_EQ(sizes(characters), Sizes(2, 1));
  EXPECT_EQ(characters.preprocessing.outputs, 3);

  const std::string ids = folder.write("a.npy", npy_file("<i4", "(2,)", raw_bytes<int32_t>({0, 1})));
  const std::string more_ids = folder.write("b.npy", npy_file("<i4", "(2,)", raw_bytes<int32_t>({4, 1})));
  EXPECT_EQ(open_data({.source = ids, .valid = more_ids}).preprocessing.outputs, 5);
  EXPECT_EQ(sizes(open_data({.source = ids, .valid = more_ids, .valid_labels = ids, .labels = ids})),
            Sizes(2, 2));
  EXPECT_REFUSED(open_data({.source = ids, .valid = more_ids, .labels = ids}), "b.npy: needs its labels");

  const ScratchFolder other;
  for (const auto& [images, count] : {std::pair(&folder, 3U), std::pair(&other, 2U)}) {
    images->write("train-images", idx_file({count, 1, 1}, std::vector<uint8_t>(count, 1)));
    images->write("train-labels", idx_file({count}, std::vector<uint8_t>(count, 1)));
  }
  EXPECT_EQ(sizes(open_data({.source = folder.path(), .valid = other.path()})), Sizes(3, 2));
}

}  // namespace
}  // namespace graft::test
