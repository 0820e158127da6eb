# rattler-build build --recipe packaging/recipe.yaml --channel conda-forge
package:
  name: graft
  version: 0.3.0

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PREFIX
      -DCMAKE_INSTALL_LIBDIR=lib -DGRAFT_BUILD_TESTS=OFF -DGRAFT_BUILD_BENCHMARKS=OFF -DGRAFT_WARNINGS_AS_ERRORS=OFF
      -DGRAFT_MPI=OFF
    - cmake --build build --parallel $CPU_COUNT
    - cmake --install build --strip

requirements:
  build:
    - gxx_linux-64 15.*
    - cmake 4.*
    - ninja
  host:
    - onednn 3.13.* omp*
    - libprotobuf 7.35.*
    - libabseil
    - libonnx 1.22.*
    - libhwy 1.4.*
    - xbyak 7.*
    - cli11 2.*
    - nlohmann_json 3.*
    - indicators 2.3.*
    - libcurl 8.*
    - openssl 3.*
    - zlib 1.3.*
    - libutf8proc 2.11.*
    - oniguruma 6.9.*
    - libiconv 1.*
    - libjpeg-turbo 3.*
    - libpng 1.6.*
    - libwebp-base 1.*
    - libexif 0.6.*
    - libgomp
  run:
    - libgomp
    - onednn 3.13.* omp*
  run_exports:
    - ${{ pin_subpackage("graft", upper_bound="x.x") }}

tests:
  - package_contents:
      bin: [graft]
      lib: [graft]
      include: [graft/graft.h]

about:
  summary: Trains neural networks on CPUs from C++
  license: Apache-2.0
  license_file: LICENSE
