#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/copied_on_move.h"

namespace graft {

struct Monomial;

/// The values of size symbols, by name.
using SizeValues = std::map<std::string, int64_t>;

/// The length of an axis: a number, a symbol that is known once a batch is bound, or arithmetic on those.
/// It is kept as a polynomial, so `n * 6 / n == 6` and `(t + 2) - 2 == t`.
class Size {
 public:
  Size() = default;
  template <std::integral Number>
  Size(Number number) : number_(static_cast<int64_t>(number)) {}
  static Size symbol(const std::string& name);

  bool is_number() const { return terms_ == nullptr; }
  /// Throws if the size depends on a symbol.
  int64_t number() const { return is_number() ? number_ : evaluate({}); }
  /// Throws, naming the symbol, if one has no value.
  int64_t evaluate(const SizeValues& values) const;
  /// The names of the symbols in it, with repeats.
  std::vector<std::string> symbols() const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  friend Size operator*(const Size& a, const Size& b);
  /// Rounds down.
  friend Size operator/(const Size& a, const Size& b);
  /// Whether they are equal whatever the symbols' values.
  friend bool operator==(const Size& a, const Size& b);
  friend std::string to_string(const Size& size);

 private:
  friend std::vector<Monomial> monomials(const Size& size);
  struct Factor;
  struct Terms;
  explicit Size(Terms terms);
  Terms terms() const;

  int64_t number_ = 0;
  CopiedOnMove<std::shared_ptr<const Terms>> terms_;
};

std::string to_string(const Size& size);

using Sizes = std::vector<Size>;

Size product(const Sizes& sizes);

}  // namespace graft
