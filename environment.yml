name: graft
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - gxx=15
  - cmake=4
  - ninja=1
  - ccache=4
  - onednn=3.13.*=omp*
  - libprotobuf=7.35
  - libonnx=1.22
  - libhwy=1.4
  - xbyak=7
  - gtest=1.17
  - benchmark=1.9
  - cli11=2
  - nlohmann_json=3
  - indicators=2.3
  - libcurl=8
  - openssl=3
  - zlib=1.3
  - libutf8proc=2.11
  - oniguruma=6.9.10
  - libiconv=1
  - libjpeg-turbo=3
  - libpng=1.6
  - libwebp-base=1
  - libexif=0.6
  - mpich=5
  # For ./run lint and the scripts in tools/. clang-tidy takes its built-in headers from clang-22.
  - clang-tools=22
  - clang-22=22
  - python=3.11
  - ruff=0.16
  - mypy=2.3
