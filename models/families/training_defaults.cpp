#include "models/families/training_defaults.h"

#include <algorithm>
#include <cmath>

namespace graft {
namespace {

int64_t tuning_batch(const TrainingCase& job) {
  // Longer samples come in smaller batches, so that a step's memory stays about the same.
  constexpr int64_t most_tokens = 2048;
  // Few samples come in smaller batches too, so that an epoch still has some steps.
  constexpr int64_t least_steps_in_an_epoch = 8;
  constexpr int64_t largest = 8;
  const int64_t fitting = std::min(most_tokens / job.window, job.samples / least_steps_in_an_epoch);
  return std::clamp<int64_t>(fitting, 1, largest);
}

// A model soon learns samples by heart, so the more there are, the less often it sees each.
int64_t tuning_epochs(const TrainingCase& job) {
  constexpr int64_t few = 1000;
  constexpr int64_t many = 10'000;
  if (job.samples < few) return 3;
  return job.samples < many ? 2 : 1;
}

double tuning_rate(const ModelSettings& model) {
  // Adam moves each weight by about the rate, so a wider layer's outputs move more.
  constexpr double rate = 1e-3;
  constexpr double widest_at_that_rate = 576;
  const double scale =
      std::min(1.0, widest_at_that_rate / static_cast<double>(std::max<int64_t>(model.width, 1)));
  // At the adapters' rate, trained weights would forget what they know.
  constexpr double share_for_all_weights = 0.1;
  return rate * scale * (model.lora_rank != 0 ? 1 : share_for_all_weights);
}

int64_t encoder_batch(const TrainingCase& job) {
  constexpr int64_t most_tokens = 4096;
  constexpr int64_t least_steps_in_an_epoch = 16;
  constexpr int64_t smallest = 8;
  constexpr int64_t largest = 32;
  const int64_t fitting =
      std::min(most_tokens / std::max<int64_t>(job.window, 1), job.samples / least_steps_in_an_epoch);
  return std::clamp(fitting, smallest, largest);
}

int64_t encoder_epochs(const TrainingCase& job) {
  constexpr int64_t few = 30'000;
  constexpr int64_t many = 200'000;
  if (job.samples < few) return 3;
  return job.samples < many ? 2 : 1;
}

// The rate that suits MiniLM-L6 ruins larger models. This gives the rates that their authors advise: 3.5e-5
// for 12 layers of 768, and 1.4e-5 for 24 layers of 1024.
double encoder_rate(const ModelSettings& model) {
  constexpr double small_rate = 2e-4;
  constexpr double small_width = 384;
  constexpr double small_layers = 6;
  const double narrowness = small_width / static_cast<double>(std::max<int64_t>(model.width, 1));
  const double shallowness = small_layers / static_cast<double>(std::max<int64_t>(model.layers, 1));
  const double rate = small_rate * std::min(1.0, narrowness * narrowness * std::sqrt(shallowness));
  constexpr double factor_for_adapters = 10;
  return model.lora_rank != 0 ? factor_for_adapters * rate : rate;
}

// For a model without a head, which learns embeddings from pairs.
TrainingDefaults match_tuning(const TrainingCase& job) {
  // A batch supplies the negatives, so it shrinks only for long texts, and not for few.
  constexpr int64_t most_tokens = 8192;
  constexpr int64_t smallest_batch = 8;
  constexpr int64_t largest_batch = 32;
  // Embeddings must go on serving texts that are unlike the pairs, so they move less than a classifier does.
  constexpr double share_of_the_rate = 0.5;
  constexpr int64_t few = 1000;
  constexpr int64_t many = 5000;
  const int64_t epochs_unless_few = job.samples < many ? 2 : 1;
  return {.batch = std::clamp(most_tokens / std::max<int64_t>(job.window, 1), smallest_batch, largest_batch),
          .epochs = job.samples < few ? 3 : epochs_unless_few,
          .least_steps = 20,
          .lr = share_of_the_rate * encoder_rate(job.model),
          .clip = 1,
          .warmup_share = 0.1};
}

}  // namespace

TrainingDefaults text_tuning(const TrainingCase& job) {
  return {.batch = tuning_batch(job),
          .epochs = tuning_epochs(job),
          .least_steps = 40,
          .lr = tuning_rate(job.model),
          .clip = 1,
          .warmup_share = 0.1};
}

TrainingDefaults encoder_tuning(const TrainingCase& job) {
  if (job.model.outputs == 0) return match_tuning(job);
  const bool has_new_head = !job.trunk.new_output_weight.empty();
  return {.batch = encoder_batch(job),
          .epochs = encoder_epochs(job),
          .least_steps = 100,
          .lr = encoder_rate(job.model),
          .clip = 1,
          .warmup_share = 0.1,
          .new_head_lr = 1e-3,
          .label_smoothing = has_new_head ? 0.1 : 0};
}

TrainingDefaults image_tuning(const TrainingCase& job, ImageRates rates) {
  constexpr ImageRates for_adapters_or_head{.for_few = 2e-4, .for_many = 1e-3};
  if (job.model.lora_rank != 0 || job.trunk.is_frozen) rates = for_adapters_or_head;
  // The batch does not grow with the data, and so neither does the memory.
  TrainingDefaults defaults{.batch = 16, .lr = rates.for_many, .clip = 1, .warmup_share = 0.1};

  constexpr int64_t many = 2000;
  if (!job.trunk.starts_well) {
    defaults.epochs = job.samples < many ? 10 : 5;
    defaults.least_steps = 100;
    return defaults;
  }
  // Few images can teach a trunk little, and a high rate would only undo the good start.
  constexpr int64_t few = 300;
  constexpr double most_growth = 10;
  const double growth = std::clamp(static_cast<double>(job.samples) / few, 1.0, most_growth);
  defaults.lr = std::min(rates.for_few * growth, rates.for_many);
  constexpr int64_t some = 500;
  defaults.epochs = job.samples < some ? 1 : job.samples < many ? 2 : 3;
  defaults.least_steps = 10;
  return defaults;
}

TrainingDefaults head_training() { return {.batch = 32, .epochs = 10, .least_steps = 100, .lr = 1e-3}; }

}  // namespace graft
