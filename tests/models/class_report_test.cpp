#include <numeric>

#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Labels = std::vector<int32_t>;

TEST(ClassReport, CoversTheClassesThatOccurOrArePredicted) {
  const std::vector<std::string> names{"cat", "absent", "dog", "never predicted", "never true"};
  const ClassReport report =
      class_report(Labels{0, 0, 0, 2, 2, 3, 3, -100}, Labels{0, 0, 4, 2, 0, 2, 2, 1}, names);
  EXPECT_THAT(report.classes,
              ElementsAre(FieldsAre(0, "cat", 3, 3, 2), FieldsAre(2, "dog", 2, 3, 1),
                          FieldsAre(3, "never predicted", 2, 0, 0), FieldsAre(4, "never true", 0, 1, 0)));
  EXPECT_THAT(report.confusions, ElementsAre(FieldsAre(2, 1, 2), FieldsAre(0, 3, 1), FieldsAre(1, 0, 1)));
  EXPECT_DOUBLE_EQ(report.classes[1].precision(), 1.0 / 3);
  EXPECT_DOUBLE_EQ(report.classes[1].recall(), 0.5);
  EXPECT_EQ(report.classes[2].precision(), 0);
  EXPECT_EQ(report.classes[3].recall(), 0);
  EXPECT_DOUBLE_EQ(report.macro_f1(), (2.0 / 3 + 0.4) / 4);

  EXPECT_EQ(class_report(Labels{}, Labels{}).macro_f1(), 0);
  EXPECT_THAT(confusion_svg({}), HasSubstr("</svg>"));
  EXPECT_REFUSED(class_report(Labels{0, 1}, Labels{0}), "2 labels, but 1 predictions");
}

TEST(ClassReport, DrawsTheMostConfusedOfManyClasses) {
  Labels labels(20'000);
  std::iota(labels.begin(), labels.end(), 0);
  Labels predictions = labels;
  predictions[19'998] = 777;
  const ClassReport report = class_report(labels, predictions);
  EXPECT_EQ(report.confusions.size(), 1);
  const std::string picture = confusion_svg(report);
  EXPECT_THAT(picture, AllOf(HasSubstr("The 50 most confused of 20000"), HasSubstr("19998 → 777: 1 of 1")));
  EXPECT_LT(picture.size(), 50'000);

  std::ranges::rotate(predictions, predictions.begin() + 1);
  EXPECT_THAT(confusion_svg(class_report(labels, predictions)), HasSubstr("49 → (any other): 1 of 1"));
}

TEST(ClassReport, DrawsNamesAsText) {
  const std::vector<std::string> names{"<b>R&D</b>", "a\x1b\xff\nb", std::string(38, 'x') + "日本語"};
  const Labels labels{0, 1, 2};
  EXPECT_THAT(confusion_svg(class_report(labels, labels, names)),
              AllOf(HasSubstr(">&lt;b&gt;R&amp;D&lt;/b&gt;</text>"), Not(HasSubstr("<b>")),
                    HasSubstr(">a\uFFFD\uFFFD\uFFFDb</text>"), HasSubstr("xx…</text>")));
}

/// Learns w = 2, 3, 3.5, ..., and is best at its second step. It predicts class 1 where x is below w.
FitResult fit_threshold(FitOptions options) {
  const Graph g({.threads = 1});
  const Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(0));
  const auto loss = [&](const Inputs& in, Mode mode) {
    Objective objective = mean(square(in["x"] - w));
    const Tensor logits = (w - in["x"]) * g.constant({.output = {2}}, std::vector<float>{0, 1});
    if (mode == Mode::eval) collect_classes(objective, in["y"], argmax(logits));
    return objective;
  };
  const auto samples = [](const std::vector<float>& x) {
    return array_dataset({{"x", Array(x, {2, 1})}, {"y", Array(Labels{1, 0}, {2})}});
  };
  const SharedDataset valid = samples({2.75, 3.25});
  options.valid = valid;
  options.class_names = {"above", "below"};
  return Trainer(g, loss, Sgd::Options{.lr = 0.25}).fit(samples({4, 4}), options);
}

TEST(ClassReport, ThePictureIsOfTheBestWeightsAlsoAfterAResume) {
  const ScratchFolder folder;
  for (const int64_t steps : {1, 3, 5}) {
    const FitResult result =
        fit_threshold({.steps = steps, .out = folder.path(), .existing = ExistingRun::resume});
    EXPECT_EQ(result.best_step, std::min<int64_t>(steps, 2));
    EXPECT_DOUBLE_EQ(result.valid.at("macro_f1"), 1.0 / 3);
    EXPECT_THAT(read_file(folder / "confusion.svg"),
                AllOf(HasSubstr("above → above: 1"),
                      HasSubstr(steps == 1 ? "below → above: 1" : "below → below: 1")));
  }
}

}  // namespace
}  // namespace graft::test
