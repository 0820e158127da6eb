#include <filesystem>

#include "framework/io/checkpoint.h"
#include "framework/io/csv.h"
#include "framework/io/save.h"
#include "models/train/text_classifier.h"
#include "models/train/trained_model.h"
#include "tests/support/program.h"
#include "tests/support/small_folders.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class TextClassifierCommands : public CommandTest {
 protected:
  TextClassifierCommands() {
    write_encoder("encoder", /*outputs=*/0);
    folder.write("tickets.csv",
                 "message,team,hours\ncafe,food,1.5\nthe a the a a the,=other,20\na cafe,food,2.5\n"
                 "the,=other,21\n\"the cafe, a cafe\",food,2\na the,=other,22\n");
  }

  void write_encoder(const std::string& name, int64_t outputs) const {
    const ModelSettings settings{.kind = "bert",
                                 .outputs = outputs,
                                 .layers = 1,
                                 .heads = 2,
                                 .width = 8,
                                 .context = 16,
                                 .dropout = 0.1,
                                 .own = {{"vocabulary", 12}, {"mlp_width", 16}}};
    write_model_folder(folder / name, settings, {{"tokenizer.json", word_piece_tokenizer().json()}});
  }

  /// One column of what `predict` prints, without the header.
  std::vector<std::string> predicted(const std::string& arguments, size_t column = 0) const {
    const std::string printed = succeed("predict " + arguments).out;
    CsvReader reader(printed, ',');
    reader.next();
    std::vector<std::string> cells;
    while (const auto record = reader.next()) cells.push_back(record->cells.at(column));
    return cells;
  }

  const std::string training = "train --init encoder --data tickets.csv --valid tickets.csv --text message ";
  const std::string until_learnt = "--steps 150 --lr 0.01 --dropout 0 --valid-every 150 ";
  const std::vector<std::string> teams{"food", "'=other", "food", "'=other", "food", "'=other"};
};

TEST_F(TextClassifierCommands, ANewHeadLearnsAndItsCheckpointOpensAlone) {
  succeed(training + until_learnt + "--target team --out run");
  std::filesystem::remove_all(folder / "encoder");
  EXPECT_EQ(predicted("run/best.ckpt --data tickets.csv"), teams);
  EXPECT_THAT(succeed("eval run/best.ckpt --data tickets.csv --json").out, HasSubstr(R"("accuracy":1.0)"));
  EXPECT_THAT(succeed("inspect run/best.ckpt").out, HasSubstr("=other, food"));
  EXPECT_THAT(succeed("tokenize run/best.ckpt --data tickets.csv").out, ::testing::StartsWith("[1,9,2]\n"));
  expect_refusal("predict run/best.ckpt --data tickets.csv --text message --text team",
                 "was trained on 'message'");
  expect_refusal("generate run/best.ckpt --prompt a", "run/best.ckpt");

  TextClassifier router(folder / "run/best.ckpt", {.threads = 1});
  const Prediction one = router.predict("a cafe");
  EXPECT_EQ(one.label, "food");
  EXPECT_EQ(one.probability, one.scores.at(1));
  EXPECT_NEAR(one.probability, std::stod(predicted("run/best.ckpt --data tickets.csv", 1)[2]), 1e-5);
  EXPECT_EQ(router.predict_each(std::vector<std::string>{"cafe", "the"}).at(1).label, "=other");
  EXPECT_TRUE(router.predict_each({}).empty());
  EXPECT_REFUSED(router.predict("a", "the"), "single texts, not pairs");
}

TEST_F(TextClassifierCommands, ANewHeadIsFittedBeforeTheFirstStep) {
  succeed(training + "--target team --steps 1 --lr 0 --out run");
  EXPECT_EQ(predicted("run/last.ckpt --data tickets.csv"), teams);
}

TEST_F(TextClassifierCommands, AFittedHeadIsTemperedIfTheFeaturesHardlyDifferAndTheTrunkIsTrained) {
  const TrainedModel encoder(folder / "encoder");
  const Graph& graph = encoder.model().graph();
  graph.find("bert.encoder.layer.0.output.LayerNorm.weight").write(std::vector(8, 0.01F));
  save(graph, folder / "faint.safetensors");
  std::filesystem::rename(folder / "faint.safetensors", folder / "encoder/model.safetensors");

  const auto first_probability = [&](const std::string& flags) {
    succeed(training + "--target team --steps 1 --lr 0 --out run --overwrite " + flags);
    EXPECT_EQ(predicted("run/last.ckpt --data tickets.csv"), teams);
    return std::stod(predicted("run/last.ckpt --data tickets.csv", 1).at(0));
  };
  EXPECT_GT(first_probability("--head-only"), 0.9);
  EXPECT_LT(first_probability(""), 0.6);
}

TEST_F(TextClassifierCommands, TheExportOfARegressionKeepsItsHeadForTheSameTarget) {
  succeed(training + "--target hours --steps 5 --lr 0.01 --out run");
  succeed("export run/last.ckpt --to exported");
  const std::string again = "train --init exported --data tickets.csv --text message --steps 1 --lr 0 ";
  EXPECT_THAT(succeed(again + "--target Hours --out same").err, Not(HasSubstr("a new one is trained")));
  EXPECT_NEAR(std::stod(predicted("same/last.ckpt --data tickets.csv").at(1)),
              std::stod(predicted("run/last.ckpt --data tickets.csv").at(1)), 1e-4);

  folder.write("tickets.csv", "message,price\ncafe,1.5\nthe,20\na,2.5\n");
  EXPECT_THAT(succeed(again + "--target price --out other").err, HasSubstr("a new one is trained"));
}

TEST_F(TextClassifierCommands, ResultsStayInStepWithTheRowsOfAFile) {
  const auto scores_of = [&](const std::string& name, const std::string& contents) {
    folder.write(name, contents);
    return predicted("ranker --data " + name);
  };
  write_encoder("ranker", /*outputs=*/1);
  const std::vector<std::string> clean =
      scores_of("a.csv", "id,text\n1,\"a, text, the, cafe,\"\n2,\n3,the\n");
  ASSERT_EQ(clean.size(), 3U);
  EXPECT_EQ(scores_of("pandas.csv", "text\n\"a, text, the, cafe,\"\n\"\"\nthe\n"), clean);
  EXPECT_EQ(scores_of("semicolons.csv", "id;text\n1;a, text, the, cafe,\n2;\n3;the\n"), clean);
  EXPECT_EQ(scores_of("bare.csv", "text\r\nthe, a\r\ncafe,\r\n"), scores_of("a.txt", "the, a\ncafe,\n"));
  EXPECT_EQ(scores_of("trailing.csv", "text\nthe,\ncafe,\n"), scores_of("a.txt", "the\ncafe\n"));

  folder.write("gaps.csv", "id,text\n1,a\n,\n\n3,the\n\n");
  EXPECT_THAT(succeed("embed encoder --data gaps.csv --to a.npy").err,
              HasSubstr("empty rows are passed over, and get no result: 2, the first on line 3"));
  folder.write("gaps.txt", "a\n\nthe\n");
  EXPECT_THAT(succeed("predict ranker --data gaps.txt").err, HasSubstr("no result: 1, the first on line 2"));
  folder.write("raw.tsv", "id\ttext\n1\t\"a\n2\tthe\"\n");
  EXPECT_THAT(succeed("predict ranker --data raw.tsv").err, HasSubstr("line 2: a quote makes one cell"));
}

TEST_F(TextClassifierCommands, LabelsAreSmoothedOnlyInTraining) {
  succeed(training + until_learnt + "--target team --label-smoothing 0.4 --log-every 5 --out run");
  // Each label is then 0.8 of its class and 0.2 of the other. That has the entropy 0.5, and -log(0.8) is
  // 0.223.
  EXPECT_NEAR(std::stod(summary("run").at("train_loss")), 0.5, 0.01);
  EXPECT_NEAR(std::stod(summary("run").at("valid_loss")), 0.223, 0.02);
  expect_refusal(training + "--target hours --label-smoothing 0.1",
                 "--label-smoothing is only for a classifier");
  expect_refusal(training + "--target team --label-smoothing 1", "must be at least 0 and below 1");
}

TEST_F(TextClassifierCommands, AValueIsPredictedInItsOwnUnits) {
  succeed(training + until_learnt + "--target hours --out run");
  const std::vector<std::string> hours = predicted("run/best.ckpt --data tickets.csv");
  EXPECT_NEAR(std::stod(hours.at(0)), 2, 2);
  EXPECT_NEAR(std::stod(hours.at(1)), 21, 2);
  EXPECT_NEAR(TextClassifier(folder / "run/best.ckpt", {.threads = 1}).predict("cafe").scores.at(0),
              std::stod(hours[0]), 1e-3);
}

TEST_F(TextClassifierCommands, MoreTrainingKeepsTheHeadUnlessTheTargetIsAnother) {
  succeed(training + until_learnt + "--target team --out run");
  const std::string again = "train --init run/best.ckpt --data tickets.csv --steps 1 --lr 0 ";
  EXPECT_THAT(succeed(again + "--out same").err, Not(HasSubstr("a new one is trained")));
  EXPECT_EQ(predicted("same/last.ckpt --data tickets.csv", 1),
            predicted("run/best.ckpt --data tickets.csv", 1));
  EXPECT_THAT(succeed(again + "--target hours --out other").err, HasSubstr("a new one is trained"));
}

TEST_F(TextClassifierCommands, APublishedModelPredictsAsItIs) {
  write_encoder("published", /*outputs=*/2);
  JsonMembers config = read_json_members(read_file(folder / "published/config.json"), "config.json");
  config["id2label"] = R"({"0": "food", "1": "=other"})";
  folder.write("published/config.json", json_file_text(config));
  const std::string arguments = "published --data tickets.csv --text message";
  EXPECT_THAT(predicted(arguments), ::testing::Each(::testing::AnyOf("food", "'=other")));
  EXPECT_THAT(succeed("eval " + arguments + " --target team --json").out, HasSubstr(R"("samples":6)"));
  folder.write("numbered.csv", "text,y\ncafe,0\nthe,1\n");
  EXPECT_THAT(succeed("eval published --data numbered.csv --target y").err,
              HasSubstr("from 0 for 'food' to 1 for '=other'"));

  write_encoder("ranker", /*outputs=*/1);
  const std::vector<std::string> scores = predicted("ranker --data tickets.csv --text message --text team");
  TextClassifier ranker(folder / "ranker", {.threads = 1});
  EXPECT_NEAR(ranker.predict("the a the a a the", "=other").scores.at(0), std::stod(scores.at(1)), 1e-5);

  expect_refusal("predict encoder --data tickets.csv --text message", "a model without a head");
  expect_refusal("eval encoder --data tickets.csv --text message --target team", "has no head");
  EXPECT_REFUSED(TextClassifier(folder / "encoder"), "has no head");
}

TEST_F(TextClassifierCommands, AHeadOfSeveralLabelsIsNotEvaluatedButCanLearnToChooseOne) {
  write_encoder("tagger", /*outputs=*/2);
  JsonMembers config = read_json_members(read_file(folder / "tagger/config.json"), "config.json");
  config["id2label"] = R"({"0": "food", "1": "=other"})";
  config["problem_type"] = R"("multi_label_classification")";
  folder.write("tagger/config.json", json_file_text(config));
  const std::string data = " --data tickets.csv --text message --target team";
  expect_refusal("eval tagger" + data, "gives a text any number of labels");
  EXPECT_THAT(succeed("train --init tagger --valid tickets.csv --steps 1 --out run" + data).err,
              HasSubstr("trained to choose one"));
  EXPECT_THAT(succeed("eval run/last.ckpt --json" + data).out, HasSubstr(R"("samples":6)"));
}

TEST_F(TextClassifierCommands, AResumedRunEndsWithTheSameBits) {
  const std::string command =
      training + "--target team --lora 2 --batch 2 --accumulate 2 --schedule constant ";
  succeed(command + "--steps 5 --out whole");
  succeed(command + "--steps 2 --out broken");
  succeed(command + "--steps 5 --out broken --resume");
  for (const char* run : {"whole", "broken"})
    succeed(text("export ", run, "/last.ckpt --to ", run, ".safetensors"));
  EXPECT_TRUE(read_file(folder / "whole.safetensors") == read_file(folder / "broken.safetensors"));
  EXPECT_EQ(Checkpoint(folder / "whole/last.ckpt").metadata().model.at("dropout"), "0.1");
}

TEST_F(TextClassifierCommands, ExplainShowsTheStepAndTheContextHasALimit) {
  const std::string flags = "--init encoder --data tickets.csv --text message --target team";
  EXPECT_THAT(succeed("explain " + flags).out, HasSubstr("matmul"));
  expect_refusal("explain " + flags + " --context 17", "has positions for only 16");
}

TEST_F(TextClassifierCommands, ACheckpointOfFormat3Opens) {
  EXPECT_EQ(predicted(GRAFT_FIXTURES "/tickets-v3.ckpt --data tickets.csv"), teams);
}

}  // namespace
}  // namespace graft::test
