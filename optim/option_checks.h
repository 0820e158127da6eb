#pragma once

#include <cmath>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

/// Refuses options that are out of range or not finite, with messages like "adamw: beta1 must be ...,
/// not 1.5".
class OptionChecks {
 public:
  explicit OptionChecks(std::string owner) : owner_(std::move(owner)) {}

  template <class Number>
  const OptionChecks& at_least(std::string_view option, Number value,
                               std::type_identity_t<Number> lowest) const {
    if (!std::isfinite(value) || value < lowest)
      fail(text(option, " must be at least ", lowest, ", not ", value));
    return *this;
  }

  /// From 0 up to, but without, 1.
  const OptionChecks& fraction(std::string_view option, double value) const {
    if (std::isnan(value) || value < 0 || value >= 1) {
      fail(text(option, " must be at least 0 and less than 1, not ", value));
    }
    return *this;
  }

  [[noreturn]] void fail(const std::string& fault) const { throw Error(text(owner_, ": ", fault)); }

 private:
  std::string owner_;
};

}  // namespace graft
