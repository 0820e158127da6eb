find_package(dnnl 3.13 CONFIG REQUIRED)

# Graft tells oneDNN how many threads to use through OpenMP, and flushes denormals on OpenMP's workers.
if(NOT DNNL_CPU_THREADING_RUNTIME STREQUAL "OMP")
  message(FATAL_ERROR "Graft needs a oneDNN that was built with OpenMP (conda-forge's onednn=*=omp*), but the one "
                      "in ${dnnl_DIR} uses '${DNNL_CPU_THREADING_RUNTIME}'.")
endif()
