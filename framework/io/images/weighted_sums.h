#pragma once

#include <cstdint>
#include <span>

#include "framework/io/images/taps.h"

namespace graft::images {

/// The loops below work in whole vectors, so each row that they read or write needs this many bytes to spare.
constexpr int64_t row_slack = 256;

/// Resizes a row of RGB pixels.
void sum_across(const uint8_t* row, const Taps& taps, uint8_t* result);

/// Blends rows of `bytes` bytes into one, with a weight for each row.
void sum_down(std::span<const uint8_t* const> rows, const int32_t* weights, int64_t bytes, uint8_t* result);

}  // namespace graft::images
