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
  std::unique_ptr<Model> make(const std::string& kind) const {
    auto model = make_model(
        g.scope() / kind,
        {.kind = kind, .outputs = vocabulary, .layers = 2, .width = 8, .context = context, .dropout = 0.5});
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
  constexpr int64_t count = 4000;
  std::vector<float> shares(4);
  for (const int32_t token :
       Generator(*model).generate(Tokens{0}, {.tokens = count, .temperature = 2, .top_k = 3})) {
    shares.at(token) += 1.0F / count;
  }
  EXPECT_THAT(shares, all_near({0.3, 0, 0.1, 0.6}, 0.025));
}

TEST_P(Generating, RefusesWhatItCannotContinue) {
  Generator generator(*make("gpt"));
  EXPECT_THAT(refusal([&] { generator.generate({}); }), HasSubstr("the prompt is empty"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{vocabulary}); }), HasSubstr("token 7 is outside"));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}, {.temperature = -1}); }), HasSubstr("temperature"));
  g.find("gpt.transformer.ln_f.bias").fill(std::nan(""));
  EXPECT_THAT(refusal([&] { generator.generate(Tokens{0}); }), HasSubstr("logits are not finite"));
  const auto mlp = make_model(g.scope(), {.kind = "mlp", .input = {2}, .outputs = 2});
  EXPECT_THAT(refusal([&] { const Generator refused(*mlp); }), HasSubstr("mlp is no language model"));
}

}  // namespace
}  // namespace graft::test
