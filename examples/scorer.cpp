// A model of your own, with two inputs, a custom loss and sequences of any length.
//
//     scorer           trains it into runs/scorer, and checks that a new process predicts the same
//     scorer predict   loads it, and prints the scores of a few reviews

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include <graft/base/random.h>
#include <graft/graft.h>

using namespace graft;

struct Scorer {
  Embedding words;
  Gru encoder;
  Linear head;
  explicit Scorer(const Scope& s)
      : words(s / "words", 50, 16), encoder(s / "encoder", 32), head(s / "head", 1) {}
  Tensor operator()(const Inputs& in, Mode mode) const {
    const Tensor summary = encoder(words(in["tokens"]), in["lengths"]).last;
    const Tensor features = concat({summary, in["extras"]});
    return head(dropout(features, 0.1, mode));
  }
};

// Made-up reviews of 3 to 10 words. Words below 25 are praise, and the score also rises with the first extra.
struct Reviews final : Dataset {
  int64_t size() const override { return 1000; }

  std::vector<Field> fields() const override {
    return {{"tokens", ElementType::i32, {Field::varying}},
            {"lengths", ElementType::i32},
            {"extras", ElementType::f32, {2}},
            {"score", ElementType::f32}};
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    const auto lengths = batch.ints("lengths");
    std::ranges::transform(samples, lengths.begin(), [](int64_t review) { return 3 + review % 8; });
    const int64_t longest = std::ranges::max(lengths);
    const auto tokens = batch.ints("tokens", {longest});
    const auto extras = batch.floats("extras");
    const auto scores = batch.floats("score");
    for (size_t row = 0; row < samples.size(); ++row) {
      for (int i = 0; i < 2; ++i) extras[2 * row + i] = random_uniform(samples[row], 100 + i);
      scores[row] = extras[2 * row];
      for (int i = 0; i < lengths[row]; ++i) {
        tokens[row * longest + i] = random_bits(samples[row], i) % 50;
        scores[row] += tokens[row * longest + i] < 25 ? 0.25 : -0.25;
      }
    }
  }
};

std::string predict(const Graph& g, const Scorer& model, const Dataset& reviews) {
  Inputs in(g, reviews.fields());
  const Tensor scores = model(in, Mode::eval);
  Routine routine = g.compile(scores);
  Batch batch(reviews);
  batch.load(std::vector<int64_t>{0, 1, 2, 3});
  routine.run(in.bind(batch));
  return join(routine.floats(scores), " ");
}

int main(int argc, char** argv) {
  const Graph g({.seed = 1});
  const Scorer model(g.scope());
  const auto [reviews, held_out] = split_dataset(std::make_shared<Reviews>(), 0.1, 1);
  if (argc > 1) {
    load(g, "runs/scorer/last.ckpt");
    std::cout << predict(g, model, *held_out) << '\n';
    return 0;
  }

  const auto loss = [&](const Inputs& in, Mode mode) { return huber(model(in, mode), in["score"]); };
  Trainer trainer(g, loss, AdamW::Options{.lr = 1e-2});
  const FitResult result = trainer.fit(reviews, {.epochs = 10, .valid = held_out, .out = "runs/scorer"});
  std::cout << "validation loss " << result.valid.at("loss") << '\n';

  ::setenv("SCORER", argv[0], 1);
  if (std::system("\"$SCORER\" predict > runs/scorer/scores.txt") != 0) return 1;
  std::string reloaded;
  std::getline(std::ifstream("runs/scorer/scores.txt"), reloaded);
  std::cout << "scores in a new process: " << reloaded << '\n';
  return result.valid.at("loss") < 0.02 && reloaded == predict(g, model, *held_out) ? 0 : 1;
}
