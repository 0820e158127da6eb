#include "framework/runtime/communicator.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/runtime/forks.h"
#include "framework/runtime/rank_order_sum.h"

namespace graft {
namespace {

// What the replicas of one process share. Each gather is a round, which ends when all have arrived.
struct Meeting {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::span<const std::byte>> sources;
  std::vector<std::span<std::byte>> destinations;
  size_t arrived = 0;
  size_t round = 0;
  std::string failure;
  runtime::ProcessMark process;
};

// The last to arrive copies for all, so no replica's memory is read after it has left.
void finish_round(Meeting& meeting) {
  const auto fits = [&](std::span<const std::byte> source) {
    return source.size() == meeting.sources.front().size();
  };
  if (std::ranges::all_of(meeting.sources, fits)) {
    for (const std::span<std::byte> destination : meeting.destinations) {
      auto next = destination.begin();
      for (const std::span<const std::byte> source : meeting.sources)
        next = std::ranges::copy(source, next).out;
    }
    meeting.arrived = 0;
    ++meeting.round;
  } else {
    meeting.failure = "the replicas merge tensors of different sizes";
  }
  meeting.changed.notify_all();
}

class LocalReplica : public Communicator {
 public:
  LocalReplica(std::shared_ptr<Meeting> meeting, size_t rank) : meeting_(std::move(meeting)), rank_(rank) {}
  LocalReplica(const LocalReplica&) = delete;
  LocalReplica& operator=(const LocalReplica&) = delete;
  ~LocalReplica() override { LocalReplica::abandon(); }

  int rank() const override { return static_cast<int>(rank_); }
  int size() const override { return static_cast<int>(meeting_->sources.size()); }

  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    Meeting& meeting = *meeting_;
    if (meeting.process.is_inherited() && size() > 1)
      throw Error("merge: the other replicas are threads of the process that forked this one");
    std::unique_lock lock(meeting.mutex);
    const size_t round = meeting.round;
    meeting.sources[rank_] = own;
    meeting.destinations[rank_] = all;
    if (meeting.failure.empty()) {
      ++meeting.arrived;
      if (meeting.arrived == meeting.sources.size()) finish_round(meeting);
    }
    meeting.changed.wait(lock, [&] { return meeting.round != round || !meeting.failure.empty(); });
    if (meeting.round == round) throw Error("merge: " + meeting.failure);
  }

  void broadcast(std::span<std::byte> bytes) override {
    std::vector<std::byte> all(bytes.size() * size());
    all_gather(bytes, all);
    std::ranges::copy(std::span(all).first(bytes.size()), bytes.begin());
  }

  // Threads of one process have no network to wait for, so all the work is left for the finish.
  void start_sum(std::span<float> values) override { sums_.push_back(values); }
  void finish_sum() override {
    const std::span<float> values = sums_.front();
    sums_.pop_front();
    std::vector<float> all(values.size() * size());
    all_gather(std::as_bytes(values), std::as_writable_bytes(std::span(all)));
    runtime::sum_in_rank_order(all, values);
  }

  void abandon() override {
    if (meeting_->process.is_inherited()) return;
    const std::scoped_lock lock(meeting_->mutex);
    if (meeting_->failure.empty()) meeting_->failure = text("replica ", rank_, " has stopped");
    meeting_->changed.notify_all();
  }

 private:
  std::shared_ptr<Meeting> meeting_;
  size_t rank_;
  std::deque<std::span<float>> sums_;
};

}  // namespace

std::vector<std::shared_ptr<Communicator>> local_replicas(int count) {
  if (count < 1) throw Error(text("there must be at least one replica, not ", count));
  const auto meeting = std::make_shared<Meeting>();
  meeting->sources.resize(static_cast<size_t>(count));
  meeting->destinations.resize(meeting->sources.size());
  std::vector<std::shared_ptr<Communicator>> replicas(meeting->sources.size());
  for (size_t rank = 0; rank < replicas.size(); ++rank)
    replicas[rank] = std::make_shared<LocalReplica>(meeting, rank);
  return replicas;
}

}  // namespace graft
