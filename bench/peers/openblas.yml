# PyTorch on OpenBLAS, which on some AMD CPUs multiplies more than twice as fast as MKL.
channels: [conda-forge, nodefaults]
dependencies:
  - pytorch=2.13.*=cpu_generic*
  - libblas=*=*openblas
  - libopenblas=*=*openmp* # Shares PyTorch's threads, where the other build starts its own.
  - numpy
  - safetensors
  - cxx-compiler
  - transformers
  - peft
  - timm
  - torchvision=*=cpu*
