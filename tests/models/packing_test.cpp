#include <algorithm>
#include <future>
#include <iterator>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graft.h"
#include "models/train/packing_choice.h"
#include "models/train/sampler.h"
#include "models/train/task_loss.h"
#include "tests/support/batches.h"
#include "tests/support/dice.h"
#include "tests/support/files.h"
#include "tests/support/small_chat_model.h"
#include "tests/support/tiny_encoders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;

/// Sequences of tokens below 12, with the fields of an encoder's texts or else of a language model's records.
class TokenLists final : public Dataset {
 public:
  TokenLists(std::vector<std::vector<int32_t>> lists, bool are_records)
      : lists_(std::move(lists)), are_records_(are_records) {}

  int64_t size() const override { return std::ssize(lists_); }
  int64_t length_of(int64_t sample) const override { return std::ssize(lists_[sample]); }

  std::vector<Field> fields() const override {
    if (are_records_)
      return {sequence_field("x"), sequence_field("rows", "learnt"), sequence_field("rows_y", "learnt")};
    return {sequence_field("x"),
            sequence_field("mask"),
            sequence_field("types"),
            {.name = "y", .type = ElementType::i32}};
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    int64_t length = batch.least_length();
    for (const int64_t sample : samples) length = std::max(length, length_of(sample));
    const auto write = [&](const char* field, int64_t slot, int64_t value) {
      if (slot == 0) batch.ints(field, {length});
      batch.ints(field)[slot] = static_cast<int32_t>(value);
    };
    for (int64_t slot = 0; slot < batch.size() * length; ++slot) {
      const int64_t sample = samples[slot / length];
      const bool is_token = slot % length < length_of(sample);
      const int32_t token = is_token ? lists_[sample][slot % length] : 0;
      write("x", slot, token);
      if (are_records_) {
        write("rows", slot, slot);
        write("rows_y", slot, is_token ? (token + sample) % 12 : padding_target);
      } else {
        write("mask", slot, is_token ? 1 : 0);
        write("types", slot, token % 2);
        batch.ints("y")[slot / length] = static_cast<int32_t>(sample % 3);
      }
    }
  }

 private:
  std::vector<std::vector<int32_t>> lists_;
  bool are_records_;
};

SharedDataset token_lists(std::vector<std::vector<int32_t>> lists, bool are_records = true) {
  return std::make_shared<TokenLists>(std::move(lists), are_records);
}

/// All start with 5, 6. The first is no more than that, and the last is the longest.
SharedDataset uneven_lists(int64_t count, bool are_records) {
  Dice dice(count);
  std::vector<std::vector<int32_t>> lists(count, {5, 6});
  for (int64_t sample = 1; sample < count; ++sample) {
    const int64_t length = sample + 1 == count ? 9 : dice.between(3, 6);
    while (std::ssize(lists[sample]) < length) lists[sample].push_back(static_cast<int32_t>(dice.below(12)));
  }
  return token_lists(lists, are_records);
}

ModelSettings tiny_decoder(const std::string& kind, double dropout) {
  return {
      .kind = kind, .outputs = 12, .layers = 2, .heads = 2, .width = 8, .context = 10, .dropout = dropout};
}

/// The loss, and the gradient of each parameter.
std::vector<float> loss_and_gradients(const ModelSettings& settings, const Dataset& data,
                                      const GraphOptions& options) {
  const Graph graph(options);
  const std::unique_ptr<Model> model = make_model(graph.scope(), settings);
  uint64_t key = 0;  // The usual small weights would let attention hardly matter.
  for (const Tensor& weight : graph.parameters()) weight.write(scattered(weight.read().size(), ++key));
  Inputs inputs(graph, data.fields());
  const Preprocessing task{.task = settings.is_language_model() ? Task::next_token : Task::classify};
  const Tensor loss = task_loss(*model, task)(inputs, Mode::train).loss;
  Routine routine = graph.compile(grad_update(loss));
  const Batch batch = whole_batch(data);
  routine.run(inputs.bind(batch));

  std::vector<float> all = routine.read(loss);
  for (const Tensor& weight : graph.parameters()) {
    if (!weight.is_frozen()) std::ranges::copy(weight.read_grad(), std::back_inserter(all));
  }
  return all;
}

TEST(Packing, LaysTokensOutOneAfterTheOther) {
  const SharedDataset lists = token_lists({{7, 8, 1, 2}, {7, 8}, {7, 8, 3}});
  const SharedDataset plain = packed(lists);
  EXPECT_THAT(whole_batch(*plain)["x_slots"].ints, ElementsAre(0, 1, 2, 3, 4, 5, 8, 9, 10));
  EXPECT_THAT(whole_batch(*plain)["x_places"].ints, ElementsAre(0, 1, 2, 3, 4, 5, -1, -1, 6, 7, 8, -1));

  EXPECT_EQ(shared_start_of(*lists), 2);
  const SharedDataset sharing = packed(lists, {.shared_start = 2});
  EXPECT_THAT(whole_batch(*sharing)["x_slots"].ints, ElementsAre(0, 1, 2, 3, 10, -1));
  EXPECT_THAT(whole_batch(*sharing)["x_places"].ints, ElementsAre(0, 1, 2, 3, 0, 1, -1, -1, 0, 1, 4, -1));
  EXPECT_EQ(without_packing(sharing->fields()), lists->fields());
}

TEST(Packing, RefusesWhatItCannotLayOut) {
  const SharedDataset texts = token_lists({{7, 8}, {7, 9}}, /*are_records=*/false);
  EXPECT_REFUSED(packed(texts, {.tokens = "y"}), "'y' to be integers of one varying dim");
  EXPECT_REFUSED(packed(texts, {.mask = "absent"}), "no field 'absent'");
  EXPECT_REFUSED(packed(texts, {.sizes_in_a_doubling = 0}), "sizes_in_a_doubling of at least 1");
  for (const int64_t shared : {2, 3})
    EXPECT_REFUSED(whole_batch(*packed(texts, {.shared_start = shared})), "do not all start with the same");
}

TEST(Packing, ChangesNoLossAndNoGradient) {
  ModelSettings classifier = tiny_encoder("bert", 3);
  classifier.dropout = 0.2;
  ModelSettings sliding_with_lora = tiny_decoder("llama", 0);
  sliding_with_lora.own = {{"variant", "mistral"}, {"sliding_window", 3}};
  sliding_with_lora.lora_rank = 2;
  const std::vector<std::pair<ModelSettings, PackingOptions>> cases{
      {tiny_decoder("llama", 0), {.shared_start = 2}},
      {tiny_decoder("gpt", 0), {.shared_start = 2}},
      {sliding_with_lora, {.shared_start = 2}},
      {tiny_decoder("llama", 0.2), {}},
      {tiny_decoder("gpt", 0.2), {}},
      {classifier, {.mask = "mask"}},
      {tiny_encoder("bert", 0, {{"pooling", "mean+lasttoken"}}), {.mask = "mask"}}};
  const std::vector<int> threads{1, 2, 2, 3, 7, 16, 64};
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [settings, layout] = cases[i];
    const SharedDataset padded = uneven_lists(5, settings.is_language_model());
    const SharedDataset data = packed(padded, layout);
    ASSERT_LT(whole_batch(*data)["x_slots"].dims[1], 7);
    const std::vector<float> expected =
        loss_and_gradients(settings, *padded, {.seed = 1, .backend = Backend::interpreter});
    EXPECT_THAT(loss_and_gradients(settings, *data, {.seed = 1, .threads = threads[i], .checked = true}),
                all_near(expected, 1e-4F))
        << i;
  }
}

TEST(Packing, SharesAStartWithNoOtherSample) {
  const SharedDataset one = token_lists({{5, 6, 7}});
  const auto results = [](const Dataset& data) {
    return loss_and_gradients(tiny_decoder("llama", 0), data, {.seed = 1, .checked = true});
  };
  EXPECT_THAT(results(*packed(one, {.shared_start = 3})), all_near(results(*one), 1e-4F));
}

TEST(Packing, SharesNoStartThatLooksAhead) {
  const SharedDataset texts = packed(uneven_lists(5, /*are_records=*/false), {.shared_start = 2});
  EXPECT_REFUSED(loss_and_gradients(tiny_encoder("bert", 3), *texts, {}),
                 "cannot be packed with a shared_start");

  const Graph graph;
  const Inputs in(graph, texts->fields());
  const Tensor x = in.packing().pack(Embedding(graph.scope() / "words", 12, 4)(in["x"]));
  const SelfAttention both_ways(graph.scope() / "attention", 4, 2, {.causal = false});
  EXPECT_REFUSED(both_ways(x, Mode::eval, {.lengths = in["y"], .packing = in.packing()}), "only causal");
}

/// Trains a table of logits on records that may be packed.
struct BigramTrainer {
  Graph graph{{.threads = 1}};
  Embedding table{graph.scope(), 12, 12};
  Trainer trainer{graph,
                  [this](const Inputs& in, Mode /*mode*/) {
                    const Packing packing = in.packing();
                    return cross_entropy(packing.unpack(packing.pack(table(in["x"]))), in["rows_y"]);
                  },
                  Sgd::Options{.lr = 0.1}};
};

TEST(Packing, StaysAsInATrainersFirstFit) {
  const SharedDataset lists = uneven_lists(5, /*are_records=*/true);
  BigramTrainer bigram;
  bigram.trainer.fit(packed(lists), {.steps = 1});
  EXPECT_REFUSED(bigram.trainer.fit(packed(lists, {.shared_start = 2}), {.steps = 1}),
                 "must be packed as in");
}

TEST(LengthPools, AreKeptByARunThatAnOlderGraftBegan) {
  const ScratchFolder folder;
  const SharedDataset lists = uneven_lists(200, /*are_records=*/true);
  FitOptions options{.steps = 1, .batch = 1, .out = folder / "run"};
  BigramTrainer first;
  first.trainer.fit(lists, options);
  Metadata older = Checkpoint(folder / "run/last.ckpt").metadata();
  EXPECT_EQ(older.training.erase("length_pool"), 1U);
  older.training.at("checksum.train") = "1";
  save(training_tensors(first.graph), folder / "run/last.ckpt", older);

  Sampler as_then(*lists, {.batch = 1, .shuffle = true, .pool = 64});
  options.existing = ExistingRun::resume;
  options.on_step = [&](const StepReport& step) {
    EXPECT_EQ(step.tokens, as_then.total_length(step.step - 1));
  };
  for (const int64_t steps : {20, 40}) {
    options.steps = steps;
    EXPECT_EQ(BigramTrainer().trainer.fit(lists, options).steps, steps);
  }
}

TEST(Packing, IsChosenWhereItSparesMoreThanItCosts) {
  const auto added_fields = [](const ModelSettings& settings, const SharedDataset& data, Mode mode) {
    const Graph graph;
    const std::unique_ptr<Model> model = make_model(graph.scope(), settings);
    const DataUse use{.mode = mode, .batches = {.batch = 8}, .steps = 100};
    return packed_if_it_pays(*model, data, use)->fields().size() - data->fields().size();
  };
  const SharedDataset uneven = uneven_lists(8, /*are_records=*/true);
  EXPECT_EQ(added_fields(tiny_decoder("gpt", 0), uneven, Mode::train), 3U);
  // With dropout, each sample's start has results of its own.
  EXPECT_EQ(added_fields(tiny_decoder("gpt", 0.1), uneven, Mode::train), 2U);
  EXPECT_EQ(added_fields(tiny_decoder("gpt", 0.1), uneven, Mode::eval), 3U);
  EXPECT_EQ(added_fields(tiny_decoder("gpt", 0), token_lists({{1, 2, 3}, {4, 5, 6}}), Mode::train), 0U);
  EXPECT_EQ(added_fields(tiny_decoder("gpt", 0), packed(uneven), Mode::train), 0U);
  EXPECT_EQ(added_fields({.kind = "lstm", .outputs = 12}, uneven, Mode::train), 0U);
}

/// A chat model with dropout, and records of which some are much longer than the others.
class PackedJob : public ::testing::Test {
 protected:
  static std::string records() {
    std::string lines;
    for (int record = 0; record < 24; ++record) {
      const std::string answer(record % 4 == 0 ? 55 : 1 + record % 3, static_cast<char>('a' + record));
      lines += json_text({{"prompt", "Q"}, {"completion", answer}}) + '\n';
    }
    return lines;
  }

  const ScratchFolder folder;
  const std::string source = folder.write("a.jsonl", records());
  JobOptions options{.data = {.source = source, .valid = source},
                     .model = {.dropout = 0.3},
                     .recipe = {.steps = 4, .batch = 4, .optimizer = "sgd", .lr = 1},
                     .shuffle = false,
                     .init = write_small_chat_model(folder)};
};

TEST_F(PackedJob, AccumulationAndRanksEqualTheWholeBatchWithItsDropout) {
  Job whole(options);
  ASSERT_THAT(whole.samples_for_a_step()->fields(), ::testing::Contains(sequence_field("x_places")));
  const FitResult expected = whole.fit();

  const auto loss_on = [&](const std::shared_ptr<Communicator>& rank) {
    JobOptions own = options;
    own.graph = {.threads = 1, .replicas = rank};
    return Job(own).fit().valid.at("loss");
  };
  const auto ranks = local_replicas(2);
  std::future<double> second = std::async(std::launch::async, loss_on, ranks[1]);
  EXPECT_NEAR(loss_on(ranks[0]), expected.valid.at("loss"), 1e-5);
  EXPECT_NEAR(second.get(), expected.valid.at("loss"), 1e-5);

  options.recipe.batch = 2;
  options.recipe.accumulate = 2;
  const FitResult accumulated = Job(options).fit();
  EXPECT_NEAR(accumulated.train_loss, expected.train_loss, 1e-5);
  EXPECT_NEAR(accumulated.valid.at("loss"), expected.valid.at("loss"), 1e-5);
}

TEST_F(PackedJob, ResumesAndEvaluatesToTheLastBit) {
  const FitResult unbroken = Job(options).fit();
  Job(options).fit({.out = folder / "run", .should_stop = [] { return true; }});
  const FitResult resumed = Job(options).fit({.out = folder / "run", .existing = ExistingRun::resume});
  EXPECT_EQ(resumed.valid, unbroken.valid);
  const TrainedModel trained(folder / "run/last.ckpt");
  EXPECT_EQ(trained.evaluate(*trained.open({.source = source}, Purpose::evaluate).all).scores,
            unbroken.valid);
}

}  // namespace
}  // namespace graft::test
