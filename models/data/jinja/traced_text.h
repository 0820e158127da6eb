#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft::jinja {

/// Messages are numbered from 0. These stand where there is none.
constexpr int32_t no_message = -1;
constexpr int32_t the_template = -2;

/// Where a byte came from.
struct Origin {
  /// The message that holds it, `the_template`, or `no_message` for the caller's other data, such as tools.
  int32_t source = the_template;
  int32_t turn = no_message;  ///< The message that a loop was at when the byte was written.
  bool generated = false;     ///< Whether it was written in a `generation` block.

  bool operator==(const Origin&) const = default;
};

/// Bytes of one origin.
struct Run {
  size_t begin = 0;
  size_t end = 0;
  Origin origin;
};

/// A string that knows the origin of each byte, through any cutting and joining.
class TracedText {
 public:
  TracedText() = default;
  explicit TracedText(std::string_view bytes, Origin origin = {}) { append(bytes, origin); }

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }

  /// In order, without gaps.
  std::span<const Run> runs() const { return runs_; }
  /// Those from the one that holds this byte.
  std::span<const Run> runs_from(size_t position) const;
  Origin origin_at(size_t position) const { return runs_from(position).front().origin; }

  TracedText part(size_t begin, size_t end) const;

  void append(std::string_view bytes, Origin origin = {});
  void append(const TracedText& other) { append(other, 0, other.size()); }
  void append(const TracedText& other, size_t begin, size_t end);

  /// Each changes the origin of the bytes from `begin` on.
  void mark_turn(size_t begin, int32_t turn);
  void mark_generated(size_t begin);

  /// Set by the filter `safe`. Jinja escapes for HTML whatever `+` joins to such a string.
  bool is_markup = false;

 private:
  /// The runs from this byte on, after a run that straddles it is cut in two.
  std::span<Run> cut_at(size_t position);

  std::string bytes_;
  std::vector<Run> runs_;
};

}  // namespace graft::jinja
