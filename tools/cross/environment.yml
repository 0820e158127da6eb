# The compiler of ./run cross. The libraries' headers come from the main environment.
name: graft-cross
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=15
