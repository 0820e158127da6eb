// Convolutions by Graft's own methods, in sizes around the edges of vectors and blocks.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

struct ConvolutionSizes {
  int64_t samples = 1;
  int64_t inputs = 16;
  int64_t outputs = 16;
  int64_t height = 4;
  int64_t width = 4;
  int64_t window = 3;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding_top = 1;
  int64_t padding_left = 1;
};

// A convolution of random values, and a loss that gives its features the gradient `flow`.
struct ConvolutionCase {
  // The features, and the gradients of the image and of the filter.
  std::vector<std::vector<float>> run() {
    routine.run();
    return {flow.read_grad(), image.read_grad(), filter.read_grad()};
  }

  Tensor image;
  Tensor filter;
  Tensor flow;
  Routine routine;
};

ConvolutionCase convolution_case(const Graph& g, const ConvolutionSizes& s, bool is_channels_last) {
  const Tensor image = random_param(g, plain_shape({s.samples, s.inputs, s.height, s.width}));
  const Tensor filter = random_param(g, plain_shape({s.outputs, s.inputs, s.window, s.window}));
  // A parameter lies channels-first, and a temporary as suits the convolution. The signs cancel.
  const Tensor features =
      conv2d(is_channels_last ? -image : image, is_channels_last ? -filter : filter, {},
             {.stride = s.stride, .padding = {s.padding_top, s.padding_left}, .dilation = s.dilation});
  const Tensor flow = random_param(g, plain_shape(features.dims()));
  return {.image = image,
          .filter = filter,
          .flow = flow,
          .routine = g.compile(grad_update(sum(features * flow)))};
}

std::multiset<std::string> implementations_in(const Routine& routine) {
  std::multiset<std::string> found;
  for (const StageInfo& stage : routine.plan().stages()) found.insert(stage.implementation);
  return found;
}

ConvolutionSizes small_convolution(Dice& dice) {
  ConvolutionSizes s{
      .samples = dice.between(1, 3), .inputs = dice.between(16, 21), .outputs = dice.between(16, 21)};
  if (dice.one_in(2)) {
    s.inputs = dice.pick<int64_t>({1, 3, 17});
    s.outputs = dice.pick<int64_t>({1, 5, 20, 67});
    s.window = dice.between(1, 4);
    s.stride = dice.between(1, 3);
    s.dilation = dice.between(1, 2);
  }
  const int64_t most_padding = std::min<int64_t>(s.dilation * (s.window - 1), 2);
  s.padding_top = dice.between(0, most_padding);
  s.padding_left = dice.between(0, most_padding);
  s.height = dice.between(8, 10) - 2 * s.padding_top;
  s.width = dice.between(8, 10) - 2 * s.padding_left;
  return s;
}

TEST(RandomConvolutions, EqualTheInterpreterAlsoWithNanAndInfinity) {
  std::multiset<std::string> reached;
  expect_compiled_equals_interpreter(30, [&](const Graph& g, Dice& dice) {
    const ConvolutionSizes sizes = small_convolution(dice);
    ConvolutionCase convolution = convolution_case(g, sizes, dice.one_in(2));
    if (!dice.one_in(3)) {
      const auto spoiled = dice.pick<Tensor>({convolution.image, convolution.filter, convolution.flow});
      std::vector<float> values = spoiled.read();
      // The first pixel or tap meets the padding.
      values[dice.one_in(2) ? 0 : dice.below(std::ssize(values))] =
          dice.pick<float>({NAN, INFINITY, -INFINITY});
      spoiled.write(values);
    }
    auto results = convolution.run();
    if (g.options().backend != Backend::interpreter) reached.merge(implementations_in(convolution.routine));
    return Outcome{.routine = std::move(convolution.routine), .results = std::move(results)};
  });
  EXPECT_GT(reached.count("winograd"), 15);
  EXPECT_GT(reached.count("direct"), 20);
}

// The interpreter would take long over large sizes. This gives single channels of the results, in f64.
class DirectSums {
 public:
  DirectSums(const ConvolutionCase& convolution, const ConvolutionSizes& sizes)
      : s_(sizes),
        rows_(convolution.flow.dims()[2]),
        columns_(convolution.flow.dims()[3]),
        image_(convolution.image.read()),
        filter_(convolution.filter.read()),
        flow_(convolution.flow.read()) {}

  // For each result, the elements that these two channels complete.
  std::vector<std::map<int64_t, double>> of_channels(int64_t output, int64_t input) const {
    std::vector<std::map<int64_t, double>> sums(3);
    for_each_term(output, input, [&](Term term) {
      double feature = 0;
      for (int64_t c = -input; c < s_.inputs - input; ++c)
        feature += double{image_[term.pixel + c * s_.height * s_.width]} * filter_[term.tap + c * taps()];
      double pixel = 0;
      for (int64_t k = -output; k < s_.outputs - output; ++k)
        pixel +=
            double{flow_[term.feature + k * rows_ * columns_]} * filter_[term.tap + k * s_.inputs * taps()];
      sums[0][term.feature] += feature;
      sums[1][term.pixel] += pixel;
      sums[2][term.tap] += double{flow_[term.feature]} * image_[term.pixel];
    });
    return sums;
  }

 private:
  // The elements that meet in one product.
  struct Term {
    int64_t feature;
    int64_t pixel;
    int64_t tap;
  };

  int64_t taps() const { return s_.window * s_.window; }

  void for_each_term(int64_t output, int64_t input, const std::function<void(Term)>& visit) const {
    for (int64_t sample = 0; sample < s_.samples; ++sample) {
      for (int64_t place = 0; place < rows_ * columns_; ++place) {
        for (int64_t tap = 0; tap < taps(); ++tap) {
          const int64_t row = place / columns_ * s_.stride + tap / s_.window - s_.padding_top;
          const int64_t column = place % columns_ * s_.stride + tap % s_.window - s_.padding_left;
          if (row < 0 || row >= s_.height || column < 0 || column >= s_.width) continue;
          visit({.feature = (sample * s_.outputs + output) * rows_ * columns_ + place,
                 .pixel = ((sample * s_.inputs + input) * s_.height + row) * s_.width + column,
                 .tap = (output * s_.inputs + input) * taps() + tap});
        }
      }
    }
  }

  ConvolutionSizes s_;
  int64_t rows_;
  int64_t columns_;
  std::vector<float> image_;
  std::vector<float> filter_;
  std::vector<float> flow_;
};

ConvolutionSizes large_convolution(Dice& dice) {
  const std::vector<int64_t> channels{16, 33, 64, 70, 97, 135};
  ConvolutionSizes s{.inputs = dice.pick(channels), .outputs = dice.pick(channels)};
  s.height = dice.pick<int64_t>({7, 14, 19, 35});
  s.width = s.height + dice.below(2);
  s.samples = dice.between(1, 1300 / (s.height * s.width));
  if (dice.one_in(3)) {
    s.stride = dice.pick<int64_t>({2, 2, 4});
    s.inputs = dice.pick<int64_t>({3, s.inputs});
    s.window = dice.pick<int64_t>({1, 3, 7});
    s.padding_top = s.padding_left = s.window / 2;
  }
  if (dice.one_in(4)) {
    s.inputs = dice.between(128, 150);
    s.outputs = dice.between(128, 150);
    s.window = 1;
    s.padding_top = s.padding_left = 0;
  }
  return s;
}

// The bound is the one that docs/performance.md states.
TEST(RandomConvolutions, LargeOnesStayWithinTheirErrorBoundAndRepeatTheirBits) {
  constexpr double bound = 1e-5;
  std::multiset<std::string> reached;
  for (const uint64_t seed : seeds(36)) {
    SCOPED_TRACE(text("seed ", seed));
    Dice dice(seed);
    const ConvolutionSizes sizes = large_convolution(dice);
    const Graph g({.seed = seed, .threads = dice.pick<int>({1, 2, 3, 7, 16, 64}), .checked = true});
    ConvolutionCase convolution = convolution_case(g, sizes, dice.one_in(2));
    const std::vector<std::vector<float>> got = convolution.run();
    ASSERT_EQ(convolution.run(), got);
    reached.merge(implementations_in(convolution.routine));

    const DirectSums direct(convolution, sizes);
    const auto at_random = direct.of_channels(dice.below(sizes.outputs), dice.below(sizes.inputs));
    const auto at_the_end = direct.of_channels(sizes.outputs - 1, sizes.inputs - 1);
    for (size_t result = 0; result < got.size(); ++result) {
      const double allowed = bound * std::ranges::max(got[result]);
      for (const auto& sums : {at_random[result], at_the_end[result]}) {
        for (const auto& [i, sum] : sums)
          ASSERT_NEAR(got[result][i], sum, allowed) << "result " << result << " at " << i;
      }
    }
  }
  EXPECT_GT(reached.count("winograd"), 20);
  EXPECT_GT(reached.count("pointwise"), 5);
  EXPECT_GT(reached.count("direct"), 10);
}

TEST(RandomConvolutions, EveryPassOfOneSampleIsCutForAllThreads) {
  constexpr int threads = 16;
  const std::vector<ConvolutionSizes> layers{
      {.inputs = 3, .outputs = 64, .height = 224, .width = 224, .window = 7, .stride = 2},
      {.inputs = 64, .outputs = 64, .height = 56, .width = 56},
      {.inputs = 256, .outputs = 256, .height = 7, .width = 7},
      {.inputs = 128,
       .outputs = 512,
       .height = 28,
       .width = 28,
       .window = 1,
       .padding_top = 0,
       .padding_left = 0}};
  for (const ConvolutionSizes& sizes : layers) {
    const Plan plan = convolution_case(Graph({.threads = threads}), sizes, true).routine.plan();
    int passes = 0;
    for (const KernelInfo& kernel : plan.kernels) {
      if (!kernel.stages.front().kind.starts_with("convolution")) continue;
      ++passes;
      EXPECT_GE(kernel.threads, threads - 2) << to_string(plan);
    }
    EXPECT_EQ(passes, 3) << to_string(plan);
  }
}

TEST(RandomConvolutions, ASampleWithNanLeavesTheOthersAndTheirTermsAlone) {
  // The threads get whole samples, bands of rows, or parts of the filter.
  for (const auto& [channels, threads] : {std::pair<int64_t, int>{16, 2}, {16, 7}, {96, 2}, {96, 16}}) {
    const ConvolutionSizes sizes{
        .samples = 4, .inputs = channels, .outputs = channels, .height = 32, .width = 32};
    ConvolutionCase convolution =
        convolution_case(Graph({.seed = 1, .threads = threads, .checked = true}), sizes,
                         /*is_channels_last=*/true);
    std::vector<std::vector<float>> wanted = convolution.run();

    // In the last channel of the last sample, the last pixel meets the last 2 x 2 features and taps.
    std::vector<float> pixels = convolution.image.read();
    pixels.back() = NAN;
    convolution.image.write(pixels);
    for (int64_t k = 0; k < channels; ++k) {
      const int64_t last_feature = std::ssize(wanted[0]) - 1 - k * sizes.height * sizes.width;
      const int64_t last_tap = std::ssize(wanted[2]) - 1 - k * channels * sizes.window * sizes.window;
      for (const int64_t up : {0, 1}) {
        for (const int64_t back : {0, 1}) {
          wanted[0][last_feature - up * sizes.width - back] = NAN;
          wanted[2][last_tap - up * sizes.window - back] = NAN;
        }
      }
    }
    const std::vector<std::vector<float>> got = convolution.run();
    for (size_t result = 0; result < got.size(); ++result)
      EXPECT_TRUE(agree(got[result], wanted[result])) << result;
  }
}

}  // namespace
}  // namespace graft::test
