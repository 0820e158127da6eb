// ./run interop checks the logits against transformers.

#include "models/families/llama.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

constexpr int64_t llama_vocabulary = 11;

std::vector<float> llama_logits(const Model& model, const std::vector<int32_t>& tokens, int64_t samples = 1) {
  const Tensor x = model.graph().constant({.batch = {samples, std::ssize(tokens) / samples}}, tokens);
  return evaluate(model(x, Mode::eval));
}

std::vector<float> at_position(const std::vector<float>& logits, int64_t position) {
  const auto row = std::span(logits).subspan(position * llama_vocabulary, llama_vocabulary);
  return {row.begin(), row.end()};
}

TEST(Llama, PieceByPieceGivesTheLogitsOfTheFullForwardPass) {
  const std::vector<int32_t> tokens{3, 1, 4, 1, 5, 9, 2};
  const std::vector<OwnSettings> variants{
      {{"attention_bias", true}, {"mlp_bias", true}, {"rope_scaling", "linear"}, {"rope_factor", 2}},
      {{"variant", "qwen3"}, {"head_width", 6}, {"sliding_window", 2}, {"sliding_layers", "01"}}};
  for (const OwnSettings& own : variants) {
    const auto model = random_model(small_llama(own));
    const std::vector<float> full = llama_logits(*model, tokens);
    Generator generator(*model);
    int64_t fed = 0;
    for (const int64_t length : {3, 1, 3}) {
      const auto logits = generator.feed(std::span(tokens).subspan(fed, length));
      fed += length;
      EXPECT_THAT(logits, all_near(at_position(full, fed - 1), 1e-4F)) << "after " << fed;
    }
  }
}

TEST(Llama, PaddingOnTheRightChangesNothingBeforeIt) {
  const auto model = random_model(small_llama());
  const std::vector<float> alone = llama_logits(*model, {7, 8});
  const std::vector<float> batch = llama_logits(*model, {1, 2, 3, 4, 7, 8, 0, 0}, 2);
  EXPECT_THAT(at_position(batch, 5), all_near(at_position(alone, 1), 1e-4F));
}

TEST(Llama, EachLayerWithAWindowReachesOneWindowFurtherBack) {
  // Two layers that see a token and the one before it reach two tokens back.
  const auto model = random_model(small_llama({{"variant", "mistral"}, {"sliding_window", 2}}));
  const auto last = [&](const std::vector<int32_t>& tokens) {
    return at_position(llama_logits(*model, tokens), 3);
  };
  EXPECT_EQ(last({1, 2, 3, 4}), last({9, 2, 3, 4}));
  EXPECT_NE(last({1, 2, 3, 4}), last({1, 9, 3, 4}));
}

TEST(Llama, TheVariantDecidesTheParameters) {
  const auto shape_in = [](const char* variant, const std::string& name) {
    const auto model = make_model(Graph().scope(), small_llama({{"variant", variant}, {"head_width", 6}}));
    const Tensor found = model->graph().find("model.layers.1.self_attn." + name);
    return found ? join(found.dims(), " ") : "none";
  };
  EXPECT_EQ(shape_in("llama", "q_proj.weight"), "24 16");
  EXPECT_EQ(shape_in("llama", "k_proj.weight"), "12 16");
  EXPECT_EQ(shape_in("llama", "k_proj.bias"), "none");
  EXPECT_EQ(shape_in("qwen2", "k_proj.bias"), "12");
  EXPECT_EQ(shape_in("qwen2", "o_proj.bias"), "none");
  EXPECT_EQ(shape_in("qwen3", "k_norm.weight"), "6");
}

TEST(Llama, Llama3ScalingSlowsTheSlowPairsAndBlendsThoseBetween) {
  // In 100 positions, the pairs make 15.9, 1.59 and 0.159 turns.
  const Rotary rotary{.base = 1000, .scaling = Rotary::Scaling::llama3, .factor = 8, .original_context = 100};
  const double share = (10 / (2 * std::numbers::pi) - 1) / 3;
  const auto blended = static_cast<float>(0.1 * (share + (1 - share) / 8));
  EXPECT_THAT(rotary.frequencies(6), all_near({1, blended, 0.01F / 8}, 1e-7F));
}

TEST(Llama, UnscaledFrequenciesTurnAsTheirBaseDoes) {
  const Graph g;
  const Tensor x = g.param("x", {.input = Row{}, .output = {5, 6}}, init::normal(1));
  const Tensor frequencies = g.constant({.output = {3}}, Rotary{.base = 50}.frequencies(6));
  const auto gradient = [&](const RopeOptions& options) {
    g.compile(grad_update(sum(rope(x, options) * x))).run();
    return x.read_grad();
  };
  EXPECT_THAT(evaluate(rope(x, {.frequencies = frequencies})),
              all_near(evaluate(rope(x, {.base = 50})), 1e-5F));
  const std::vector<float> by_base = gradient({.base = 50});
  EXPECT_THAT(gradient({.frequencies = frequencies}), all_near(by_base, 1e-5F));
}

TEST(Llama, SettingsThatMakeNoModelAreRefused) {
  const auto completed = [](const OwnSettings& own) { return small_llama(own).completed(); };
  EXPECT_REFUSED(completed({{"kv_heads", 3}}), "4 heads cannot share 3 kv_heads");
  EXPECT_REFUSED(completed({{"head_width", 5}}), "head_width must be even");
  EXPECT_REFUSED(completed({{"mlp_width", -1}}), "mlp_width must be at least 1");
  EXPECT_REFUSED(completed({{"variant", "gemma"}}), "one of llama, mistral, qwen2, qwen3");
  EXPECT_REFUSED(completed({{"sliding_window", 4}}), "the variant llama has no sliding_window");
  EXPECT_REFUSED(completed({{"variant", "qwen2"}, {"sliding_layers", "1"}}), "for each of the 2 layers");
  EXPECT_REFUSED(completed({{"rope_scaling", "yarn"}}), "only default, linear, llama3");
  EXPECT_REFUSED(completed({{"rope_factor", 2}}), "rope_factor needs a rope_scaling");
}

}  // namespace
}  // namespace graft::test
