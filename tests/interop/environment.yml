# The programs that ./run interop compares Graft with. PyTorch is the MKL build, and torch.compile needs g++.
name: graft-interop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.*=cpu_mkl*
  - cxx-compiler
  - llama.cpp=9222=cpu*
  - numpy=2
  - pip
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - peft==0.22.0
      - safetensors==0.8.0
      - tensorboard==2.22.0
      - tokenizers==0.23.3
      - transformers==5.27.1
