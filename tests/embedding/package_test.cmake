# What find_package accepts, of Graft and for it. Run with -Dsource=, -Dbuild= and -Dversion=MAJOR.MINOR.
cmake_minimum_required(VERSION 3.25)
set(scratch ${build}/package_test)
file(REMOVE_RECURSE ${scratch})

file(COPY ${build}/graftConfigVersion.cmake DESTINATION ${scratch}/graft)
file(TOUCH ${scratch}/graft/graftConfig.cmake)
find_package(graft 0.1 CONFIG QUIET PATHS ${scratch}/graft NO_DEFAULT_PATH)
if(graft_FOUND)
  message(FATAL_ERROR "version ${version} was taken for 0.1")
endif()
find_package(graft ${version} CONFIG REQUIRED PATHS ${scratch}/graft NO_DEFAULT_PATH)

file(WRITE ${scratch}/dnnl/dnnl-config-version.cmake "set(PACKAGE_VERSION 3.13)\nset(PACKAGE_VERSION_COMPATIBLE ON)")
foreach(runtime TBB SEQ THREADPOOL)
  file(WRITE ${scratch}/dnnl/dnnl-config.cmake "set(DNNL_CPU_THREADING_RUNTIME ${runtime})")
  execute_process(COMMAND ${CMAKE_COMMAND} -Ddnnl_DIR=${scratch}/dnnl -P ${source}/cmake/onednn.cmake
                  RESULT_VARIABLE status ERROR_VARIABLE errors)
  if(status EQUAL 0 OR NOT errors MATCHES "'${runtime}'")
    message(FATAL_ERROR "a oneDNN on ${runtime} was not refused by name: ${errors}")
  endif()
endforeach()
