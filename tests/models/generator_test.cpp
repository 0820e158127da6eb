#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "graft.h"
#include "models/layers/attention_heads.h"
#include "tests/support/dice.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;
using Tokens = std::vector<int32_t>;

constexpr int32_t vocabulary = 7;
constexpr int64_t context = 6;

class Generating : public FusedAndUnfused {
 protected:
  // Larger weights than a model starts with make each earlier token matter.
  std::unique_ptr<Model> make(const std::string& kind, int64_t window = context) const {
    auto model = make_model(
        g.scope() / kind,
        {.kind = kind, .outputs = vocabulary, .layers = 2, .width = 8, .context = window, .dropout = 0.5});
    uint64_t key = 0;
    for (const Tensor& parameter : g.parameters()) {
      init::normal(1 / std::sqrt(static_cast<double>(parameter.dims().back())))(parameter.floats(), {},
                                                                                ++key);
    }
    return model;
  }
};
INSTANTIATE_FUSED_AND_UNFUSED(Generating);

TEST_P(Generating, PieceByPieceGivesTheLogitsOfTheFullForwardPass) {
  const Tokens sequence{3, 1, 4, 1, 5, 2, 6, 5, 3, 0};
  const Tensor x = g.labels("x", {.batch = {1, Graph::size("length")}});
  for (const std::string kind : {"gpt", "lstm", "gru"}) {
    const std::unique_ptr<Model> model = make(kind);
    const Tensor logits = (*model)(x, Mode::eval);
    Routine full = g.compile(logits);
    Generator generator(*model);
    // Pieces that end within the context, at its end and beyond it; then one that is longer than it.
    for (const std::vector<size_t>& pieces : {std::vector<size_t>{2, 1, 2, 1, 1, 3}, {8, 1}}) {
      generator.reset();
      size_t end = 0;
      for (const size_t piece : pieces) {
        end += piece;
        const std::span<const int32_t> so_far = std::span(sequence).first(end);
        full.run({{x, so_far.last(kind == "gpt" ? std::min<size_t>(end, context) : end)}});
        const std::span<const float> expected = full.floats(logits).last(vocabulary);
        EXPECT_THAT(generator.feed(so_far.last(piece)), all_near({expected.begin(), expected.end()}, 1e-5))
            << kind << " at " << end;
      }
    }
  }
}

Tokens some_tokens(int64_t count) {
  Tokens tokens;
  for (int64_t i = 0; i < count; ++i) tokens.push_back(static_cast<int32_t>(random_bits(1, i) % vocabulary));
  return tokens;
}

// A user's model that keeps a cache by its own code, and picks a piece's last position itself.
class OwnAttender final : public LanguageModel {
 public:
  OwnAttender(const Scope& scope, int64_t window)
      : LanguageModel(scope.graph(), {.kind = "gpt", .outputs = vocabulary, .context = window}),
        tokens_(scope / "own", vocabulary, vocabulary, init::normal(1)) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    const Tensor x = split_heads(tokens_(piece), 1);
    const Tensor cache = memory.declare("cache", x.shape().replaced(2, {memory.capacity()}));
    memory.add_write([&] {
      const Index token = iterate(piece.size(1));
      cache.value()(0, 0, lookup(memory.position()) + token) = x.value()(0, 0, token);
    });
    return pick(join_heads(attention(x, cache, cache, {.causal = true, .offset = memory.position()})), 1, -1);
  }

 private:
  Tensor forward(const Tensor& tokens, Mode /*mode*/) const override {
    const Tensor x = split_heads(tokens_(tokens), 1);
    return join_heads(attention(x, x, x, {.causal = true}));
  }

  Embedding tokens_;
};

TEST_P(Generating, LongPromptsAndAGrowingCacheGiveTheSameLogits) {
  const Tokens sequence = some_tokens(1100);
  const Tensor x = g.labels("x", {.batch = {1, 1100}});
  for (const std::string kind : {"llama", "gru", "own"}) {
    const std::unique_ptr<Model> model =
        kind == "own" ? std::make_unique<OwnAttender>(g.scope(), 1200) : make(kind, 1200);
    const std::vector<float> expected = evaluate((*model)(x, Mode::eval), {{x, sequence}});
    Generator generator(*model);
    int64_t end = 0;
    // Padded, reaching back, in two pieces, up to the first capacity, and past it.
    for (const int64_t piece : {5, 40, 978, 1, 1, 75}) {
      const std::span<const float> logits = generator.feed(std::span(sequence).subspan(end, piece));
      end += piece;
      const auto row = expected.begin() + (end - 1) * vocabulary;
      EXPECT_THAT(logits, all_near({row, row + vocabulary}, 1e-4)) << kind << " at " << end;
    }
  }
}

TEST_P(Generating, ReusingTheMemoryChangesNoToken) {
  for (const std::string kind : {"gpt", "lstm"}) {
    const std::unique_ptr<Model> model = make(kind, 12);
    Generator reusing(*model);
    Generator fresh(*model);
    // The same again, longer, branching off, shorter, and longer than the window.
    for (const Tokens& prompt :
         {Tokens{1, 2}, {1, 2}, {1, 2, 3, 4}, {1, 2, 5, 4}, {1}, some_tokens(15), {1, 2}}) {
      for (const int64_t tokens : {4, 1}) {
        EXPECT_EQ(reusing.generate(prompt, {.tokens = tokens, .temperature = 0.1, .reuse_memory = true}),
                  fresh.generate(prompt, {.tokens = tokens, .temperature = 0.1}));
      }
    }
  }
}

TEST_P(Generating, AGrowingCacheKeepsItsKeysAndValues) {
  const std::unique_ptr<Model> model = make("llama", 1200);
  Generator generator(*model);
  Tokens sequence = some_tokens(1024);
  std::ranges::replace(sequence, 0, 1);
  sequence.front() = 0;
  generator.feed(sequence);
  // To read the first token again would spoil all logits. Those of the tied head spoil only its own.
  g.find("llama.model.embed_tokens.weight").floats().front() = NAN;
  EXPECT_TRUE(std::isfinite(generator.feed(Tokens{1}).back()));
}

TEST_P(Generating, ABatchGivesWhatEachPromptGivesAlone) {
  // Some share their start, some outgrow the window, and one is longer than it.
  const std::vector<Tokens> prompts{{1},          some_tokens(50), some_tokens(61), {4, 4, 2},
                                    {4, 4, 2, 1}, some_tokens(70), {6, 5}};
  for (const std::string kind : {"gpt", "llama", "lstm"}) {
    const std::unique_ptr<Model> model = make(kind, 64);
    Generator generator(*model);
    const GenerateOptions options{.tokens = 9,
                                  .temperature = 0.5,
                                  .repetition_penalty = 1.2,
                                  .end_marks = {3},
                                  .slide = 16,
                                  .batch = 3};
    std::vector<Tokens> alone;
    for (const Tokens& prompt : prompts) alone.push_back(generator.generate(prompt, options));
    std::vector<Tokens> heard;
    const auto hear = [&](std::span<const int32_t> tokens) {
      heard.emplace_back(tokens.begin(), tokens.end());
    };
    EXPECT_EQ(generator.generate_all(prompts, options, hear), alone) << kind;
    EXPECT_EQ(heard, alone) << kind;
    EXPECT_THAT(generator.generate_all(prompts, {.tokens = 0}), testing::Each(testing::IsEmpty()));
    EXPECT_THAT(generator.generate_all({}), testing::IsEmpty());
  }
  const auto is_of_batch = [](const Tensor& each) {
    return each.name().ends_with(".position") && each.dims() == std::vector<int64_t>{3};
  };
  EXPECT_EQ(std::ranges::count_if(g.stored(), is_of_batch), 3);
}

TEST(GeneratingInABudget, ABatchShrinksToWhatFits) {
  // A sequence's cache takes 8 MB, and the process has room for far fewer than all.
  const int64_t held = Graph().compile().memory_use().process;
  const Graph g({.memory = held + 150'000'000});
  const auto model = make_model(
      g.scope(),
      {.kind = "llama", .outputs = vocabulary, .layers = 1, .heads = 2, .width = 64, .context = 16384});
  Generator generator(*model);
  const GenerateOptions one_token{.tokens = 16000, .end_marks = {0, 1, 2, 3, 4, 5, 6}, .batch = 40};
  EXPECT_THAT(generator.generate_all(std::vector<Tokens>(40, {1}), one_token),
              testing::Each(testing::SizeIs(1)));
  EXPECT_THAT(g.find("generator2.position").dims().at(0), testing::AllOf(testing::Gt(1), testing::Lt(20)));
}

TEST(GeneratingInInt8, ALayerTakesFivePhasesThatShareEachWeight) {
  const Graph g({.threads = 2, .precision = Precision::int8});
  const auto model = make_model(g.scope(), {.kind = "llama",
                                            .outputs = vocabulary,
                                            .layers = 1,
                                            .heads = 4,
                                            .width = 384,
                                            .context = 512,
                                            .own = {{"mlp_width", 384}}});
  for (const Tensor& parameter : g.parameters()) parameter.freeze();
  for (const int64_t sequences : {1, 16}) {
    const PieceCode code(dynamic_cast<const LanguageModel&>(*model), 512, sequences);
    std::vector<int64_t> calls;
    for (const KernelInfo& kernel : code.routine.plan({{code.scope.name("length"), 1}}).kernels) {
      const auto is_shared_call = [](const StageInfo& stage) {
        return stage.kind == "attention" || stage.implementation == "int8 tasks";
      };
      const int64_t count = std::ranges::count_if(kernel.stages, is_shared_call);
      if (kernel.threads == 2 && count > 0) calls.push_back(count);
    }
    // Queries, keys and values; attention; its output; gate and up; down.
    EXPECT_THAT(calls, testing::ElementsAre(3, 1, 1, 2, 1)) << sequences;
  }
}

TEST_P(Generating, AModelThatReadsOneSequenceGetsItsPromptsInTurn) {
  const OwnAttender model(g.scope(), 20);
  Generator generator(model);
  const std::vector<Tokens> prompts{{1, 2}, {1, 2, 3}};
  const std::vector<Tokens> alone{generator.generate(prompts[0], {.tokens = 5}),
                                  generator.generate(prompts[1], {.tokens = 5})};
  EXPECT_EQ(generator.generate_all(prompts, {.tokens = 5}), alone);
}

TEST_P(Generating, AFullWindowSlidesAsFarAsAsked) {
  const std::unique_ptr<Model> model = make("gpt");
  Generator generator(*model);
  const Tokens slid =
      generator.generate(Tokens{1, 2, 3, 4, 5, 6}, {.tokens = 5, .temperature = 0, .slide = 4});
  EXPECT_EQ(Tokens(slid.begin() + 1, slid.end()),
            generator.generate(Tokens{5, 6, slid[0]}, {.tokens = 4, .temperature = 0}));
}

TEST_P(Generating, TheSeedDecidesTheTokens) {
  const std::unique_ptr<Model> model = make("gpt");
  Generator generator(*model);
  const Tokens prompt{1, 2};
  const Tokens first = generator.generate(prompt, {.tokens = 20, .seed = 1});
  EXPECT_EQ(first.size(), 20);
  EXPECT_NE(generator.generate(prompt, {.tokens = 20, .seed = 2}), first);
  EXPECT_EQ(Generator(*model).generate(prompt, {.tokens = 20, .seed = 1}), first);
  EXPECT_EQ(generator.generate(prompt, {.tokens = 20, .temperature = 0, .seed = 1}),
            generator.generate(prompt, {.tokens = 20, .top_k = 1, .seed = 2}));

  Tokens heard;
  const auto until_three = [&](int32_t token) {
    heard.push_back(token);
    return heard.size() < 3;
  };
  const Tokens cut_short = generator.generate(prompt, {.seed = 1, .on_token = until_three});
  EXPECT_EQ(cut_short, Tokens(first.begin(), first.begin() + 3));
  EXPECT_EQ(heard, cut_short);
}

TEST_P(Generating, TokensFollowTheSoftmaxOfTheLikeliest) {
  const auto model = make_model(g.scope(), {.kind = "gru", .outputs = 4, .hidden = {2}, .width = 2});
  g.find("head.weight").fill(0);
  g.find("head.bias").write({2 * std::log(3.0F), -0.1, 0, 2 * std::log(6.0F)});
  Generator generator(*model);
  const auto shares_with = [&](double top_p) {
    constexpr int64_t count = 4000;
    std::vector<float> shares(4);
    for (const int32_t token :
         generator.generate(Tokens{0}, {.tokens = count, .temperature = 2, .top_k = 3, .top_p = top_p})) {
      shares.at(token) += 1.0F / count;
    }
    return shares;
  };
  EXPECT_THAT(shares_with(1), all_near({0.3, 0, 0.1, 0.6}, 0.025));
  EXPECT_THAT(shares_with(0.91), all_near({0.3, 0, 0.1, 0.6}, 0.025));
  EXPECT_THAT(shares_with(0.89), all_near({0.333, 0, 0, 0.667}, 0.025));
  EXPECT_THAT(shares_with(0), all_near({0, 0, 0, 1}, 0.001));

  // Penalised, the last token's logit of 3.6 falls below the first's of 2.2, until that is penalised too.
  const GenerateOptions greedy{.tokens = 3, .temperature = 0, .repetition_penalty = 2};
  EXPECT_EQ(generator.generate(Tokens{3}, greedy), (Tokens{0, 3, 3}));
  EXPECT_EQ(generator.generate(Tokens{3}, {.temperature = 0, .end_marks = {1, 3}}), Tokens{3});
}

// Sorts all tokens, and gives each that may be drawn its noise.
int32_t plainly_drawn(const std::vector<float>& logits, const GenerateOptions& options, size_t number) {
  Tokens tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  std::ranges::stable_sort(tokens, std::greater(), [&](int32_t token) { return logits[token]; });
  if (options.top_k > 0) tokens.resize(options.top_k);
  std::vector<double> sums{0};
  for (const int32_t token : tokens)
    sums.push_back(sums.back() + std::exp(logits[token] / options.temperature));
  tokens.resize(std::ranges::lower_bound(sums, options.top_p * sums.back()) - sums.begin());
  return std::ranges::max(tokens, {}, [&](int32_t token) {
    const double uniform = random_uniform(random_bits(options.seed, number), token);
    return logits[token] - options.temperature * std::log(-std::log(uniform));
  });
}

TEST(TokenDrawer, PassesOverNoTokenThatCouldWin) {
  const Graph g;
  std::vector<float> logits(1300);
  TokenDrawer drawer(g.scope(), std::ssize(logits));
  Dice dice(1);
  for (size_t number = 0; number < 100; ++number) {
    init::normal(dice.pick<double>({0.1, 2.0, 8.0}))(logits, {}, number);
    if (dice.one_in(3)) std::ranges::transform(logits, logits.begin(), [](float x) { return std::round(x); });
    const GenerateOptions options{.temperature = dice.pick<double>({0.5, 1.5}),
                                  .top_k = dice.pick<int64_t>({0, 0, 1, 40, 512, 900}),
                                  .top_p = dice.pick<double>({1.0, 0.93, 0.41})};
    EXPECT_EQ(drawer.draw(logits, {}, options, number), plainly_drawn(logits, options, number)) << number;
  }
}

TEST_P(Generating, RefusesWhatItCannotContinue) {
  Generator generator(*make("gpt"));
  EXPECT_THAT(refusal([&] { generator.generate({}); }), HasSubstr("the prompt is empty"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{vocabulary}); }), HasSubstr("token 7 is outside"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}, {.temperature = -1}); }), HasSubstr("temperature"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}, {.top_p = 1.5}); }), HasSubstr("top_p"));
  EXPECT_THAT(refusal([&] { generator.generate_all(std::vector<Tokens>{{0}, {}}); }), HasSubstr("is empty"));
  EXPECT_THAT(refusal([&] { generator.generate_all({}, {.batch = 0}); }), HasSubstr("batch"));
  EXPECT_THAT(refusal([&] { generator.generate_all({}, {.on_token = [](int32_t) { return true; }}); }),
              HasSubstr("on_token"));
  Generator orphan(*make("llama", 1200));
  EXPECT_THAT(refusal([&] { orphan.feed(some_tokens(1025)); }), HasSubstr("the model has been destroyed"));
  g.find("gpt.transformer.ln_f.bias").fill(std::nan(""));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}); }), HasSubstr("logits are not finite"));
  const auto mlp = make_model(g.scope(), {.kind = "mlp", .input = {2}, .outputs = 2});
  EXPECT_THAT(refusal([&] { const Generator refused(*mlp); }), HasSubstr("mlp is no language model"));
}

}  // namespace
}  // namespace graft::test
