// Transfer learning. A trunk learns to tell some letters apart. A new head for other letters is trained on
// the frozen trunk, and then the two are tuned together.
#include <cstdio>

#include <graft/graft.h>

using namespace graft;

namespace {

// Five rows of five pixels.
using Glyph = std::string_view;
const std::vector<Glyph> old_letters = {"#...##...#######...##...#", "#####..#....#....#....#..",
                                        "#...#.#.#...#...#.#.#...#", ".###.#...##...##...#.###."};
const std::vector<Glyph> new_letters = {"#...##...##...##...#.###.", "#...##...#.#.#..#.#...#..",
                                        "#####..#....#....#..#####"};

// Noisy pictures, each of one letter at a random place. A real data set would read files here.
class Letters final : public Dataset {
 public:
  Letters(std::vector<Glyph> glyphs, int64_t count) : glyphs_(std::move(glyphs)), count_(count) {}

  int64_t size() const override { return count_; }

  std::vector<Field> fields() const override {
    return {{"x", ElementType::f32, {1, side, side}}, {"y", ElementType::i32}};
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    for (size_t row = 0; row < samples.size(); ++row) {
      const size_t letter = samples[row] % glyphs_.size();
      batch.ints("y")[row] = static_cast<int32_t>(letter);
      draw(glyphs_[letter], samples[row], batch.floats("x").subspan(row * side * side, side * side));
    }
  }

 private:
  static constexpr int64_t side = 12;
  static constexpr size_t glyph_side = 5;

  static void draw(Glyph glyph, uint64_t sample, std::span<float> pixels) {
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = random_uniform(sample, i) - 0.5F;
    const uint64_t place = random_bits(stream_key(0, "place"), sample);
    // From 2 to 5, so that the crops of training cut nothing off.
    const uint64_t top = 2 + place % 4;
    const uint64_t left = 2 + place / 4 % 4;
    for (size_t i = 0; i < glyph.size(); ++i) {
      const size_t row = top + i / glyph_side;
      const size_t column = left + i % glyph_side;
      if (glyph[i] == '#') pixels[row * side + column] += 1;
    }
  }

  std::vector<Glyph> glyphs_;
  int64_t count_;
};

struct Trunk {
  Conv conv1, conv2;
  explicit Trunk(const Scope& s)
      : conv1(s / "conv1", 16, {3, 3}, {.padding = 1}), conv2(s / "conv2", 32, {3, 3}, {.padding = 1}) {}
  Tensor operator()(const Tensor& x) const { return global_max_pool(relu(conv2(relu(conv1(x))))); }
};

// Trains whatever is not frozen, and gives the accuracy on held-out pictures.
double train(const Graph& g, const Trunk& trunk, const Linear& head, const std::vector<Glyph>& glyphs,
             double lr) {
  const auto loss = [&](const Inputs& in, Mode /*mode*/) {
    const Tensor logits = head(trunk(in["x"]));
    Objective objective = cross_entropy(logits, in["y"]);
    objective.totals["accuracy"] = sum(equal(argmax(logits), in["y"]));
    return objective;
  };
  const auto [pictures, held_out] = split_dataset(std::make_shared<Letters>(glyphs, 1000), 0.25, 1);
  const SharedDataset augmented = crop_and_flip(pictures, {.padding = 2});
  Trainer trainer(g, loss, AdamW::Options{.lr = lr});
  return trainer.fit(augmented, {.epochs = 6, .valid = held_out}).valid.at("accuracy");
}

}  // namespace

int main() {
  const Graph g({.seed = 1});
  const Trunk trunk(g.scope() / "trunk");
  const Linear old_head(g.scope() / "old_head", std::ssize(old_letters));
  const Linear new_head(g.scope() / "new_head", std::ssize(new_letters));

  std::printf("old letters:               %.3f\n", train(g, trunk, old_head, old_letters, 1e-2));
  const std::vector<float> pretrained = trunk.conv1.weight().read();

  freeze(g, "trunk.*");
  std::printf("new letters, trunk frozen: %.3f\n", train(g, trunk, new_head, new_letters, 1e-2));
  const bool stood_still = trunk.conv1.weight().read() == pretrained;

  unfreeze(g, "trunk.*");
  const double accuracy = train(g, trunk, new_head, new_letters, 3e-3);
  std::printf("new letters, all tuned:    %.3f\n", accuracy);
  const bool moved = trunk.conv1.weight().read() != pretrained;

  return stood_still && moved && accuracy >= 0.95 ? 0 : 1;
}
