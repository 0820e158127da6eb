#pragma once

#include <array>

/// The constants of the exponential and its kin. Tile programs and machine code share them, and take the same
/// steps, so that a value which backprop computes again has the same bits whichever of them runs it.
namespace graft::runtime::formulas {

/// e^x = 2^n e^r, where n is whole and |r| <= ln(2) / 2. Past the limit, it is 0 or infinite in f32.
inline constexpr float exp_limit = 100;
/// ln(2) in two parts, the first with so few bits that n times it is exact.
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;
/// Taylor's series for (e^r - 1) / r, from the constant term up.
inline constexpr std::array expm1_series{1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040};
inline constexpr float expm1_series_limit = 0.35F;
/// Past this, tanh rounds to 1.
inline constexpr float tanh_limit = 10;

/// Taylor's series for erf(x) sqrt(pi) / 2x, in x^2.
inline constexpr std::array erf_series{1.F,       -1.F / 3,    1.F / 10,  -1.F / 42,
                                       1.F / 216, -1.F / 1320, 1.F / 9360};
inline constexpr float erf_series_limit = 0.4F;
/// Formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7: a polynomial in t = 1 / (1 + p |x|).
inline constexpr float erf_tail_p = 0.3275911F;
inline constexpr std::array erf_tail{0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F};

}  // namespace graft::runtime::formulas
