#include <algorithm>
#include <cmath>

#include "graft.h"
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

TEST_P(Generating, LongPromptsAndAGrowingCacheGiveTheSameLogits) {
  const Tokens sequence = some_tokens(650);
  const Tensor x = g.labels("x", {.batch = {1, 650}});
  for (const std::string kind : {"llama", "gru"}) {
    const std::unique_ptr<Model> model = make(kind, 700);
    const std::vector<float> expected = evaluate((*model)(x, Mode::eval), {{x, sequence}});
    Generator generator(*model);
    int64_t end = 0;
    // Padded, reaching back, both lengths, up to the first capacity, and past it.
    for (const int64_t piece : {5, 40, 300, 167, 1, 137}) {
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

TEST_P(Generating, RefusesWhatItCannotContinue) {
  Generator generator(*make("gpt"));
  EXPECT_THAT(refusal([&] { generator.generate({}); }), HasSubstr("the prompt is empty"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{vocabulary}); }), HasSubstr("token 7 is outside"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}, {.temperature = -1}); }), HasSubstr("temperature"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}, {.top_p = 1.5}); }), HasSubstr("top_p"));
  Generator orphan(*make("llama", 600));
  EXPECT_THAT(refusal([&] { orphan.feed(some_tokens(513)); }), HasSubstr("the model has been destroyed"));
  g.find("gpt.transformer.ln_f.bias").fill(std::nan(""));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}); }), HasSubstr("logits are not finite"));
  const auto mlp = make_model(g.scope(), {.kind = "mlp", .input = {2}, .outputs = 2});
  EXPECT_THAT(refusal([&] { const Generator refused(*mlp); }), HasSubstr("mlp is no language model"));
}

}  // namespace
}  // namespace graft::test
