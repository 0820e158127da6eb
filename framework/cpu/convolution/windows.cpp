#include "framework/cpu/convolution/windows.h"

#include <algorithm>

namespace graft::cpu::convolution {
namespace {

using Member = WindowGroup::Member;

// One axis of a pass. A feature and a tap meet at stride * feature + dilation * tap - padding of the image.
struct WindowAxis {
  Window window;
  int64_t outputs = 0;
  int64_t inputs = 0;
  bool writes_image = false;

  Member position(int64_t own) const {
    if (writes_image) return {.own = own, .input = (own + window.padding) / window.stride};
    return {.own = own, .input = own * window.stride - window.padding};
  }

  Member tap(int64_t own) const {
    const int64_t reach = own * window.dilation;
    return {.own = own, .input = writes_image ? -(reach / window.stride) : reach};
  }

  bool meet(Member position, Member tap) const {
    const bool is_skipped = (position.own + window.padding - tap.own * window.dilation) % window.stride != 0;
    const int64_t input = position.input + tap.input;
    return !(writes_image && is_skipped) && input >= 0 && input < inputs;
  }
};

std::vector<WindowGroup> groups_along(const WindowAxis& axis) {
  std::vector<WindowGroup> groups;
  std::vector<Member> taps;
  for (int64_t i = 0; i < axis.outputs; ++i) {
    const Member position = axis.position(i);
    taps.clear();
    for (int64_t tap = 0; tap < axis.window.taps; ++tap) {
      if (axis.meet(position, axis.tap(tap))) taps.push_back(axis.tap(tap));
    }
    auto group = std::ranges::find(groups, taps, &WindowGroup::taps);
    if (group == groups.end()) group = groups.insert(group, {.taps = taps});
    group->positions.push_back(position);
  }
  return groups;
}

int64_t most_taps_in(const std::vector<WindowGroup>& groups) {
  int64_t most = 1;
  for (const WindowGroup& group : groups) most = std::max<int64_t>(most, std::ssize(group.taps));
  return most;
}

}  // namespace

WindowGroups::WindowGroups(const Operands& sizes)
    : down(groups_along({.window = sizes.down,
                         .outputs = sizes.outputs().height,
                         .inputs = sizes.inputs().height,
                         .writes_image = sizes.writes_image()})),
      across(groups_along({.window = sizes.across,
                           .outputs = sizes.outputs().width,
                           .inputs = sizes.inputs().width,
                           .writes_image = sizes.writes_image()})) {}

int64_t WindowGroups::most_taps() const { return most_taps_in(down) * most_taps_in(across); }

}  // namespace graft::cpu::convolution
