#pragma once

#include <string>
#include <string_view>

// The parts that Graft's charts have in common.

namespace graft::svg {

constexpr int font_size = 13;

// From Okabe and Ito's palette, whose colours stay apart for readers who are colour-blind.
constexpr const char* blue = "#0072b2";
constexpr const char* orange = "#d55e00";
constexpr const char* green = "#009e73";
constexpr const char* purple = "#cc79a7";
constexpr const char* ink = "#444";

/// Any bytes as the text of an element, where they are neither markup nor a fault.
std::string escaped(std::string_view words);

/// `anchor` says which part of the words is at x: "start", "middle" or "end".
std::string label(double x, double y, std::string_view anchor, std::string_view colour,
                  std::string_view words);

/// The elements on a white ground.
std::string document(int width, int height, std::string_view elements);

}  // namespace graft::svg
