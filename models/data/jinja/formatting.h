#pragma once

#include "models/data/jinja/arguments.h"
#include "models/data/jinja/traced_text.h"
#include "models/data/jinja/value.h"

// Python's two ways to fill a pattern, without widths and precisions.

namespace graft::jinja {

/// "%s is %d" % values
TracedText format_percents(const TracedText& pattern, const Values& values);

/// "{} {0} {name}".format(arguments)
TracedText format_braces(const TracedText& pattern, const Arguments& arguments);

}  // namespace graft::jinja
