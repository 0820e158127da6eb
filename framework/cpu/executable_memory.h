#pragma once

namespace graft::cpu {

/// Whether this process may run code that it writes, as Graft's machine code and all of oneDNN need.
/// SELinux, seccomp and systemd's MemoryDenyWriteExecute can forbid that, also while the process runs.
bool may_run_generated_code();

}  // namespace graft::cpu
