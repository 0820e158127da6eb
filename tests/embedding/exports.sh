#!/usr/bin/env bash
# exports.sh LIBRARY: fails if a symbol that it exports is not Graft's or C++'s own, or names a dependency.
set -euo pipefail
symbols=$(nm --dynamic --defined-only --demangle "$1")
grep -q 'graft::Routine::run' <<<"$symbols"
# Names that nm cannot demangle count by their mangled namespace.
! grep -E '\b(protobuf|proto|absl|onnx|dnnl|hwy|Xbyak|nlohmann)::' <<<"$symbols" &&
  ! grep -vE 'graft::|std::| _ZZ?N?K?(St|5graft)|__gnu_cxx::|operator (new|delete)|_asan' <<<"$symbols"
