// The part of `Generator` that continues several prompts at once.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/rounding.h"
#include "models/families/generator.h"

namespace graft {

/// Writes several sequences at once, each in a *slot* of the batch's memory. The generator's own reader takes
/// each prompt, which spares the start that it shares with the one before, and its slot gets a copy.
class Generator::BatchWriter {
 public:
  using Tokens = std::vector<int32_t>;

  BatchWriter(Generator& generator, PieceCode* batch, std::span<const Tokens> prompts,
              const GenerateOptions& options)
      : generator_(generator),
        batch_(batch),
        prompts_(prompts),
        options_(options),
        slots_(batch != nullptr ? batch->memory.sequences() : 0),
        results_(prompts.size()) {}

  std::vector<Tokens> write(const OnResult& on_result) && {
    for (size_t reported = 0; reported < prompts_.size();) {
      const auto is_at_it = [&](const std::optional<Slot>& slot) { return slot && slot->prompt == reported; };
      const auto vacant = std::ranges::find_if(slots_, [](const auto& slot) { return !slot; });
      if (reported < started_ && std::ranges::none_of(slots_, is_at_it)) {
        if (on_result) on_result(results_[reported]);
        ++reported;
      } else if (slots_.empty()) {
        generator_.reader_.replace(prompts_[started_]);
        generator_.write_alone(results_[started_++], options_);
      } else if (started_ < prompts_.size() && vacant != slots_.end()) {
        start_next(vacant - slots_.begin());
      } else {
        take_step();
      }
    }
    return std::move(results_);
  }

 private:
  struct Slot {
    size_t prompt = 0;
    Tokens sequence;  ///< The memory has all of it but the last token.
  };

  void start_next(int64_t slot) {
    SequenceReader& reader = generator_.reader_;
    reader.replace(prompts_[started_]);
    const std::span<const float> logits = reader.read();
    if (!batch_->memory.copy_in(slot, reader.code().memory, std::ssize(reader.tokens()))) {
      throw Error(
          "generate: a model that reads sequences together must declare the same state for each, and "
          "with `declare_by_position` where it depends on the capacity");
    }
    slots_[slot] = {.prompt = started_++, .sequence = {reader.tokens().begin(), reader.tokens().end()}};
    draw_for(slots_[slot], logits);
  }

  // A vacant slot reads token 0 at position 0, which costs no attention.
  void take_step() {
    Tokens piece(slots_.size());
    const std::span<int32_t> positions = batch_->memory.position().integers();
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i]) piece[i] = slots_[i]->sequence.back();
      positions[i] = slots_[i] ? static_cast<int32_t>(slots_[i]->sequence.size() - 1) : 0;
    }
    batch_->routine.run({{batch_->piece, piece}});

    const std::span<const float> logits = batch_->routine.floats(batch_->logits);
    const size_t vocabulary = logits.size() / slots_.size();
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i]) draw_for(slots_[i], logits.subspan(i * vocabulary, vocabulary));
    }
  }

  // Vacates the slot if that was its last token. A sequence whose window must slide goes on alone.
  void draw_for(std::optional<Slot>& slot, std::span<const float> logits) {
    Tokens& drawn = results_[slot->prompt];
    drawn.push_back(generator_.drawer_.draw(logits, slot->sequence, options_, drawn.size()));
    if (!detail::is_finished(drawn, options_) && std::ssize(slot->sequence) == generator_.window()) {
      generator_.reader_.replace(slot->sequence);
      generator_.write_alone(drawn, options_);
    }
    slot->sequence.push_back(drawn.back());
    if (detail::is_finished(drawn, options_)) slot.reset();
  }

  Generator& generator_;
  PieceCode* batch_;
  std::span<const Tokens> prompts_;
  const GenerateOptions& options_;
  std::vector<std::optional<Slot>> slots_;
  std::vector<Tokens> results_;
  size_t started_ = 0;
};

PieceCode* Generator::batch_for(std::span<const std::vector<int32_t>> prompts,
                                const GenerateOptions& options) {
  // A later call with slightly longer prompts can then use the same memory.
  constexpr int64_t capacity_step = 256;
  const std::shared_ptr<const LanguageModel> model = reader_.model();
  const int64_t wanted = std::min(options.batch, std::ssize(prompts));
  if (!model || !model->reads_sequences_together() || wanted <= 1 || options.tokens <= 1) return nullptr;

  const auto& longest = *std::ranges::max_element(prompts, {}, std::ranges::size);
  reader_.make_room(std::ssize(longest));
  const int64_t limit = window().value_or(0);
  const int64_t positions = std::ssize(longest) + std::min(options.tokens, limit);
  const int64_t capacity = std::min(round_up(positions, capacity_step), limit);
  const auto has_batch_of = [&](int64_t fewest) {
    if (!batch_ || batch_->memory.capacity() < capacity) return false;
    return fewest <= batch_->memory.sequences() && batch_->memory.sequences() <= options.batch;
  };
  if (has_batch_of(wanted)) return &*batch_;

  // Only a run tells what the arena and any quantised weights take. The first prompt is needed anyway, but a
  // budget must hold the longest. Half of what is then left stays free for further plans.
  reader_.replace(model->graph().options().memory > 0 ? longest : prompts.front());
  reader_.read();
  const MemoryUse use = reader_.code().routine.memory_use();
  const int64_t room = (use.limit - use.process) / 2;
  const int64_t logits_bytes = vocabulary_ * size_of(ElementType::f32);
  const int64_t fitting = room / (reader_.code().memory.bytes_of_sequence(capacity) + logits_bytes);
  if (has_batch_of(fitting)) return &*batch_;
  return fitting > 1 ? &batch_.emplace(*model, capacity, std::min(wanted, fitting)) : nullptr;
}

std::vector<std::vector<int32_t>> Generator::generate_all(std::span<const std::vector<int32_t>> prompts,
                                                          const GenerateOptions& options,
                                                          const OnResult& on_result) {
  detail::check_options(options);
  if (options.on_token)
    throw Error("generate: on_token follows one sequence, and cannot be given for several");
  for (const std::vector<int32_t>& prompt : prompts) check_tokens(prompt);
  if (!options.reuse_memory) reset();
  return BatchWriter(*this, batch_for(prompts, options), prompts, options).write(on_result);
}

}  // namespace graft
