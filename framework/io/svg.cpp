#include "framework/io/svg.h"

#include "framework/base/text.h"
#include "framework/io/unicode.h"

namespace graft::svg {

std::string escaped(std::string_view words) {
  std::string xml;
  for (const char letter : printable(words)) {
    switch (letter) {  // clang-format off
      case '&': xml += "&amp;"; break;
      case '<': xml += "&lt;"; break;
      case '>': xml += "&gt;"; break;
      default: xml += letter;
    }  // clang-format on
  }
  return xml;
}

std::string label(double x, double y, std::string_view anchor, std::string_view colour,
                  std::string_view words) {
  return text("<text x='", x, "' y='", y, "' text-anchor='", anchor, "' fill='", colour, "'>", escaped(words),
              "</text>\n");
}

std::string document(int width, int height, std::string_view elements) {
  return text("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 ", width, ' ', height,
              "' font-family='sans-serif' font-size='", font_size, "'>\n<rect width='", width, "' height='",
              height, "' fill='white'/>\n", elements, "</svg>\n");
}

}  // namespace graft::svg
