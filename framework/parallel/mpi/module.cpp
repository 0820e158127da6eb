#include "framework/parallel/mpi/module.h"

#include "framework/parallel/mpi/all_reduce.h"
#include "framework/parallel/mpi/check.h"

namespace graft::mpi {
namespace {

// It makes no call that blocks, so that it notices a rank that has left.
class Ranks : public Communicator {
 public:
  explicit Ranks(Session& session) : session_(session) {}

  int rank() const override { return session_.rank(); }
  int size() const override { return session_.size(); }

  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    const int count = count_of(own.size());
    complete([&](MPI_Request* request) {
      return MPI_Iallgather(own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, session_.ranks(),
                            request);
    });
  }

  void broadcast(std::span<std::byte> bytes) override {
    complete([&](MPI_Request* request) {
      return MPI_Ibcast(bytes.data(), count_of(bytes.size()), MPI_BYTE, 0, session_.ranks(), request);
    });
  }

  void start_sum(std::span<float> values) override {
    if (started_ == sums_.size()) sums_.emplace_back(session_);
    sums_[started_++].start(values);
  }

  void advance_sums() override {
    size_t next = finished_;
    while (next < started_ && sums_[next].add_when_collected()) ++next;
    // MPI need not move any data while it is not called.
    if (next == started_ && next > finished_) sums_[next - 1].is_done();
  }

  void finish_sum() override {
    AllReduce& oldest = sums_.at(finished_);
    wait(oldest.operation(), [&] {
      advance_sums();
      return oldest.is_done();
    });
    if (++finished_ == started_) finished_ = started_ = 0;
  }

  void abandon() override { session_.fail(); }

 private:
  template <class Start>
  void complete(const Start& start) {
    const int64_t operation = session_.next_operation();
    MPI_Request request = MPI_REQUEST_NULL;
    check(start(&request));
    wait(operation, [&] { return are_done({&request, 1}); });
  }

  template <class IsDone>
  void wait(int64_t operation, const IsDone& is_done) {
    try {
      while (!is_done()) session_.keep_waiting_for(operation);
    } catch (...) {
      session_.fail();
      throw;
    }
  }

  Session& session_;
  std::vector<AllReduce> sums_;  // Those from `finished_` up to `started_` are under way.
  size_t finished_ = 0;
  size_t started_ = 0;
};

}  // namespace
}  // namespace graft::mpi

graft::Communicator* graft_join_mpi() {
  static graft::mpi::Session session;
  return new graft::mpi::Ranks(session);
}
