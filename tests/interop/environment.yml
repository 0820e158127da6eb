# The programs that ./run interop compares Graft with. PyTorch is the MKL build, and torch.compile needs g++.
# timm needs torchvision, whose CPU build decides the versions of Python and PyTorch.
name: graft-interop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu_mkl*
  - torchvision=0.28.*=cpu*
  - cxx-compiler
  - llama.cpp=9222=cpu*
  - numpy=2
  - pip
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - peft==0.22.0
      - pillow==13.0.0  # Older versions round some resizings otherwise.
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - sentence-transformers==6.3.0
      - tensorboard==2.22.0
      - timm==1.0.32
      - tokenizers==0.23.3
      - transformers==5.27.1
