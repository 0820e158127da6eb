# PyTorch on MKL. PyTorch and JAX need different builds of oneDNN, so each has an environment of its own.
channels: [conda-forge, nodefaults]
dependencies: [python=3.13, "pytorch=2.14.*=cpu_mkl*", numpy, safetensors, cxx-compiler, transformers, peft]
