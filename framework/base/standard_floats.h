#pragma once

#include <cfenv>

namespace graft {

/// While it lives, this thread rounds to nearest and traps nothing, whatever the host has chosen.
class StandardFloats {
 public:
  StandardFloats() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;
  ~StandardFloats() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace graft
