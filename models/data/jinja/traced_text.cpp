#include "models/data/jinja/traced_text.h"

#include <algorithm>

#include "models/data/jinja/budget.h"

namespace graft::jinja {

std::span<const Run> TracedText::runs_from(size_t position) const {
  const auto is_before = [&](const Run& run) { return run.end <= position; };
  return {std::partition_point(runs_.begin(), runs_.end(), is_before), runs_.end()};
}

TracedText TracedText::part(size_t begin, size_t end) const {
  TracedText result;
  result.append(*this, begin, end);
  return result;
}

void TracedText::append(std::string_view bytes, Origin origin) {
  if (bytes.empty()) return;
  spend_on_bytes(bytes.size() + sizeof(Run));
  const size_t begin = bytes_.size();
  bytes_ += bytes;
  if (!runs_.empty() && runs_.back().origin == origin) {
    runs_.back().end = bytes_.size();
  } else {
    runs_.push_back({.begin = begin, .end = bytes_.size(), .origin = origin});
  }
}

void TracedText::append(const TracedText& other, size_t begin, size_t end) {
  for (const Run& run : other.runs_from(begin)) {
    if (run.begin >= end) break;
    const size_t first = std::max(begin, run.begin);
    const size_t last = std::min(end, run.end);
    append(std::string_view(other.bytes_).substr(first, last - first), run.origin);
  }
}

std::span<Run> TracedText::cut_at(size_t position) {
  const size_t count = runs_from(position).size();
  spend(count);
  const size_t index = runs_.size() - count;
  if (count > 0 && runs_[index].begin < position) {
    Run before = runs_[index];
    before.end = position;
    runs_[index].begin = position;
    runs_.insert(runs_.begin() + static_cast<ptrdiff_t>(index), before);
  }
  return std::span(runs_).last(count);
}

void TracedText::mark_turn(size_t begin, int32_t turn) {
  for (Run& run : cut_at(begin)) run.origin.turn = turn;
}

void TracedText::mark_generated(size_t begin) {
  for (Run& run : cut_at(begin)) run.origin.generated = true;
}

}  // namespace graft::jinja
