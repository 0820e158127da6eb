// A variational autoencoder learns pictures of rings, and draws new ones into samples.pgm. Its prior's
// penalty is a custom operator.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>

#include <graft/graft.h>

using namespace graft;

namespace {

constexpr int64_t side = 16;
constexpr int64_t pixels = side * side;
constexpr int64_t latents = 3;

// The KL divergence of a normal distribution from the standard one.
Tensor gaussian_kl(const Tensor& mean, const Tensor& log_variance) {
  return binary_op(
      "gaussian_kl", mean, log_variance,
      [](const Slots& s) { s.v = 0.5 * (s.v1 * s.v1 + expm1(s.v2) - s.v2); },
      [](const Slots& s) {
        s.g1 += s.g * s.v1;
        s.g2 += s.g * 0.5 * expm1(s.v2);
      });
}

// Each has a centre and a radius of its own: three numbers for the latents to find.
std::vector<float> rings(int64_t count) {
  std::vector<float> images;
  for (int64_t ring = 0; ring < count; ++ring) {
    const float x = 5 + 5 * random_uniform(ring, 0);
    const float y = 5 + 5 * random_uniform(ring, 1);
    const float radius = 2.5F + 2 * random_uniform(ring, 2);
    for (float row = 0; row < side; ++row) {
      for (float column = 0; column < side; ++column) {
        const float from_the_ring = std::abs(std::hypot(column - x, row - y) - radius);
        images.push_back(std::clamp(1.5F - from_the_ring, 0.0F, 1.0F));
      }
    }
  }
  return images;
}

struct Perceptron {
  Linear fc1, fc2, head;
  Perceptron(const Scope& s, int64_t outputs)
      : fc1(s / "fc1", 96), fc2(s / "fc2", 96), head(s / "head", outputs) {}
  Tensor operator()(const Tensor& x) const { return head(silu(fc2(silu(fc1(x))))); }
};

// How far the images are from the nearest of the examples: the root mean square of the pixels' differences.
double distance(const Tensor& images, const Tensor& examples) {
  const Tensor squares = square(outer_sum("i|p; j|p => i|jp", images, -examples));
  const Tensor to_each_example = mean(squares, {.axes = {2}});
  const Tensor to_the_nearest = min(to_each_example, {.axes = {1}});
  return evaluate(mean(sqrt(to_the_nearest)))[0];
}

}  // namespace

int main() {
  const Graph g({.seed = 1});
  const Size n = Graph::size("n");
  const Perceptron encoder(g.scope() / "encoder", 2 * latents);
  const Perceptron decoder(g.scope() / "decoder", pixels);

  const Tensor x = g.input("x", {.batch = {n}, .output = {pixels}});
  const std::vector<Tensor> posterior = chunk(encoder(x), 2);  // The latents' means and log variances.
  const Tensor z = posterior[0] + exp(0.5 * posterior[1]) * sample_normal(g, posterior[0].shape());
  const Tensor loss =
      pixels * binary_cross_entropy(decoder(z), x) + latents * mean(gaussian_kl(posterior[0], posterior[1]));

  constexpr int64_t batch = 64;
  constexpr int64_t batches = 32;
  constexpr int64_t steps = 6000;
  const std::vector<float> data = rings(batch * batches);
  Routine step = g.compile(grad_update(loss), Adam(loss, {.lr = schedule::cosine(1e-2, steps)}).update());
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t first_image = i % batches * batch;
    step.run({{x, std::span(data).subspan(first_image * pixels, batch * pixels)}});
    if (i % 1000 == 0) std::printf("step %ld: %.1f nats an image\n", i, step.item(loss));
  }

  constexpr int64_t across = 8;
  const Tensor codes = sample_normal(g, {.batch = {across * across}, .output = {latents}});
  const Tensor samples = sigmoid(decoder(codes));
  const Tensor sheet = permute(reshape(samples, Sizes{across, across, side, side}), {0, 2, 1, 3});
  std::ofstream picture("samples.pgm", std::ios::binary);
  picture << "P5 " << across * side << ' ' << across * side << " 255\n";
  for (const float shade : evaluate(255 * sheet)) picture.put(static_cast<char>(std::lround(shade)));

  // A decoder that ignores its latents draws the mean image.
  const Tensor examples = g.constant({.batch = {batch * batches}, .output = {pixels}}, data);
  const double off = distance(samples, examples);
  const double blur_off = distance(mean(examples, {.axes = {0}, .keep_axes = true}), examples);
  std::printf("samples.pgm: samples are %.3f from the nearest ring, and the mean image %.3f\n", off,
              blur_off);
  return picture.flush() && off < blur_off / 3 ? 0 : 1;
}
