# The library that `nicsim exec` preloads. It lies in lib/nicsim beside bin, in the build tree and when installed.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/software/guest/*.cpp)
add_library(nicsim_guest MODULE ${sources})
set_target_properties(nicsim_guest PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nicsim INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
target_include_directories(nicsim_guest PRIVATE src .)
target_compile_definitions(nicsim_guest PRIVATE NICSIM_VERSION="${PROJECT_VERSION}")
# It runs in programs that have no sanitizer, and its dlopen needs the tail call that -O2 gives.
target_compile_options(nicsim_guest PRIVATE
  -O2 -fno-sanitize=all -U_FORTIFY_SOURCE -fno-stack-protector -fno-strict-aliasing -ftls-model=initial-exec)
target_link_options(nicsim_guest PRIVATE -fno-sanitize=all
  LINKER:-z,now,-z,defs,-Bsymbolic,-soname,libnicsim_guest.so,--version-script=${PROJECT_SOURCE_DIR}/src/software/guest/exports.map)
target_link_libraries(nicsim_guest PRIVATE Boost::headers)
nicsim_warnings(nicsim_guest)
add_dependencies(nicsim nicsim_guest)
install(TARGETS nicsim_guest DESTINATION lib/nicsim)
install(FILES src/software/guest/nicsim_gpu.h TYPE INCLUDE)
