#include "framework/io/event_log.h"

#include <chrono>
#include <fstream>

#include <events.pb.h>

#include "framework/io/file_error.h"
#include "framework/io/records.h"

namespace graft {
namespace {

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void append(const std::string& path, int64_t step, proto::Event& event) {
  event.set_wall_time(static_cast<double>(nanoseconds_now()) * 1e-9);
  event.set_step(step);
  std::ofstream out(path, std::ios::binary | std::ios::app);
  write_record(out, event.SerializeAsString());
  if (!out.flush()) throw os_error(path, "write");
}

// TensorBoard reads a folder's files in the order of their names.
std::string new_file_name() {
  const std::string time = text(nanoseconds_now());
  return text("events.out.tfevents.", time.substr(0, 10), '.', time.substr(10), ".graft");
}

}  // namespace

EventLog::EventLog(const std::string& folder, int64_t first_step)
    : path_(text(folder, '/', new_file_name())) {
  proto::Event version;
  version.set_file_version("brain.Event:2");
  append(path_, 0, version);

  proto::Event start;
  start.mutable_session_log()->set_status(proto::Event::SessionLog::START);
  append(path_, first_step, start);
}

void EventLog::add(const std::string& tag, int64_t step, double value) {
  proto::Event event;
  proto::Event::Summary::Value* scalar = event.mutable_summary()->add_value();
  scalar->set_tag(tag);
  scalar->set_simple_value(static_cast<float>(value));
  append(path_, step, event);
}

}  // namespace graft
