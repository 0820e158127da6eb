#pragma once

#include "framework/shape/size.h"

namespace graft {

/// A number times symbols times quotients.
struct Monomial {
  /// It rounds down.
  struct Quotient {
    Size dividend;
    Size divisor;
  };

  int64_t coefficient = 1;
  std::vector<std::string> symbols;
  std::vector<Quotient> quotients;
};

/// The terms whose sum is the size, for code that has to compute it without Graft.
std::vector<Monomial> monomials(const Size& size);

}  // namespace graft
