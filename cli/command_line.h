#pragma once

namespace graft::cli {

/// Reads the flags, runs the command, and returns the exit status. A command that fails throws.
int run(int argc, char** argv);

}  // namespace graft::cli
