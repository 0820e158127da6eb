// What owns more than a handle throws once it was moved from.

#include "tests/embedding/learner.h"
#include "tests/support/moved_from.h"

namespace graft::test {
namespace {

TEST(MovedFromOwners, OptimizersAndTheirHelpersThrow) {
  const Learner learner({});
  Sgd sgd(learner.loss);
  WeightAverage average(sgd);
  GradientAccumulator parts(learner.loss);
  EXPECT_REFUSED(moved_from(sgd).update(), "moved from");
  EXPECT_REFUSED(moved_from(average).update(), "moved from");
  EXPECT_REFUSED(average.while_applied([] {}), "moved from");
  EXPECT_REFUSED(moved_from(parts).add(), "moved from");
  EXPECT_REFUSED(parts.add_first(), "moved from");
  EXPECT_REFUSED(parts.finish(), "moved from");
}

TEST(MovedFromOwners, JobsTrainersAndTrainedModelsThrow) {
  const ScratchFolder folder;
  Job job({.data = {.source = "spirals"}, .recipe = {.steps = 1}});
  job.fit({.out = folder / "run"});
  const SharedDataset data = job.data().train;

  Trainer trainer(job.model().graph(), job.loss(), Sgd::Options{});
  EXPECT_REFUSED(moved_from(trainer).fit(data), "moved from");
  Evaluator evaluator(job.model().graph(), job.loss(), data->fields());
  EXPECT_REFUSED(moved_from(evaluator).run(*data, 8), "moved from");
  TrainedModel trained(folder / "run/last.ckpt");
  EXPECT_REFUSED(moved_from(trained).evaluate(*data), "moved from");
  EXPECT_REFUSED(trained.predict(*data, [](std::span<const float>) {}), "moved from");
  EXPECT_REFUSED(moved_from(job).fit(), "moved from");
  EXPECT_REFUSED(job.model(), "moved from");
  EXPECT_REFUSED(job.notes_on_precision(), "moved from");
}

TEST(MovedFromOwners, LayersAndSchedulesStayValid) {
  const Graph g;
  Linear layer(g.scope() / "layer", 2);
  const Tensor x = g.constant({1, 2, 3});
  const Floats wanted = evaluate(layer(x));
  EXPECT_EQ(evaluate(moved_from(layer)(x)), wanted);

  Schedule rate = 0.5;
  const Tensor result = g.state("result");
  g.compile(g.code("rate", [&] { result.value() = moved_from(rate)(0); })).run();
  EXPECT_EQ(result.item(), 0.5);
}

}  // namespace
}  // namespace graft::test
