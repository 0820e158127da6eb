// An agent learns to balance a pole, by proximal policy optimisation. The loop is the program's own: it asks
// for one action at a time, and the actor and the critic have an optimizer each.
#include <array>
#include <cmath>
#include <cstdio>

#include <graft/graft.h>

using namespace graft;

namespace {

constexpr int longest_episode = 500;

// The classic task: push the cart left or right, and keep it on the track and the pole within 12 degrees.
struct CartPole {
  std::array<float, 4> state{};

  explicit CartPole(uint64_t episode) {
    for (size_t i = 0; i < state.size(); ++i) state[i] = 0.1F * random_uniform(episode, i) - 0.05F;
  }

  bool is_up() const {
    constexpr float half_track = 2.4F;
    constexpr float twelve_degrees = 0.2094F;
    const auto& [position, speed, angle, spin] = state;
    return std::abs(position) < half_track && std::abs(angle) < twelve_degrees;
  }

  void push(bool right) {
    constexpr float gravity = 9.8F;
    constexpr float mass = 1.1F;
    constexpr float pole_mass = 0.1F;
    constexpr float half_length = 0.5F;
    constexpr float tick = 0.02F;
    auto& [position, speed, angle, spin] = state;
    const float sine = std::sin(angle);
    const float cosine = std::cos(angle);
    const float force = right ? 10.0F : -10.0F;
    const float drive = (force + pole_mass * half_length * spin * spin * sine) / mass;
    const float inertia = half_length * (4.0F / 3 - pole_mass * cosine * cosine / mass);
    const float turning = (gravity * sine - cosine * drive) / inertia;
    position += tick * speed;
    speed += tick * (drive - pole_mass * half_length * turning * cosine / mass);
    angle += tick * spin;
    spin += tick * turning;
  }
};

struct Network {
  Linear hidden, head;
  Network(const Scope& s, int64_t outputs) : hidden(s / "hidden", 32), head(s / "head", outputs) {}
  Tensor operator()(const Tensor& x) const { return head(tanh(hidden(x))); }
};

struct Experience {
  std::vector<float> states;
  std::vector<int32_t> actions;
  std::vector<float> returns;  // Discounted, and scaled so that never falling is worth 1.
};

class Agent {
 public:
  Agent() { copy_weights(g_.scope() / "learner", g_.scope() / "player"); }

  int32_t act(std::span<const float> state) {
    int32_t action = 0;
    act_.run({{states_, state}, output_to(choice_, std::span(&action, 1))});
    return action;
  }

  void learn(const Experience& seen) {
    for (int i = 0; i < 10; ++i)
      train_actor_.run({{states_, seen.states}, {actions_, seen.actions}, {returns_, seen.returns}});
    for (int i = 0; i < 20; ++i) train_critic_.run({{states_, seen.states}, {returns_, seen.returns}});
    copy_weights(g_.scope() / "learner", g_.scope() / "player");
  }

 private:
  // Makes actions that went better than the critic expected more likely, but not much more than they were.
  Tensor actor_loss() const {
    const auto surprise = [&](const Network& policy) {
      return cross_entropy(policy(states_), actions_, {.reduction = Reduction::none});
    };
    const Tensor ratio = exp(stop_gradient(surprise(player_)) - surprise(learner_));
    const Tensor advantage = stop_gradient(returns_ - squeeze(critic_(states_), 1));
    return -mean(minimum(ratio * advantage, clamp(ratio, 0.8, 1.2) * advantage));
  }

  Routine training_step(const Tensor& loss) const {
    return g_.compile(grad_update(loss), Adam(loss, {.lr = 1e-2}).update());
  }

  Graph g_{{.seed = 1, .threads = 1}};
  Tensor states_ = g_.input("states", {.batch = {Graph::size("n")}, .output = {4}});
  Tensor actions_ = g_.labels("actions", {.batch = {Graph::size("n")}});
  Tensor returns_ = g_.input("returns", {.batch = {Graph::size("n")}});
  Network player_{g_.scope() / "player", 2};
  Network learner_{g_.scope() / "learner", 2};
  Network critic_{g_.scope() / "critic", 1};
  Tensor choice_ = sample_categorical(player_(states_));
  Routine act_ = g_.compile(choice_);
  Routine train_actor_ = training_step(actor_loss());
  Routine train_critic_ = training_step(mse(critic_(states_), returns_));
};

void play(Agent& agent, uint64_t episode, Experience& seen) {
  CartPole world(episode);
  int steps = 0;
  for (; steps < longest_episode && world.is_up(); ++steps) {
    seen.states.insert(seen.states.end(), world.state.begin(), world.state.end());
    seen.actions.push_back(agent.act(world.state));
    world.push(seen.actions.back() == 1);
  }
  for (int left = steps; left > 0; --left)
    seen.returns.push_back(world.is_up() ? 1 : 1 - std::pow(0.99, left));
}

}  // namespace

int main() {
  Agent agent;
  uint64_t episode = 0;
  for (int round = 1; round <= 80; ++round) {
    Experience seen;
    const uint64_t first = episode;
    while (seen.actions.size() < 4000) play(agent, episode++, seen);
    agent.learn(seen);
    if (round % 10 == 0)
      std::printf("round %d: %zu steps an episode\n", round, seen.actions.size() / (episode - first));
  }

  Experience trial;
  for (int i = 0; i < 100; ++i) play(agent, episode++, trial);
  const double average = static_cast<double>(trial.actions.size()) / 100;
  std::printf("%.1f of %d on average, in 100 new episodes\n", average, longest_episode);
  return average >= 475 ? 0 : 1;
}
