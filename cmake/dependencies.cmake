find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json program_options)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

# SystemC links only with code that names the C++ standard it was built with. Debian's is C++17.
set(NICSIM_SYSTEMC_STANDARD 201703L CACHE STRING "The value of __cplusplus when SystemC was built")
add_library(nicsim_systemc INTERFACE)
target_link_libraries(nicsim_systemc INTERFACE PkgConfig::systemc)
target_compile_definitions(nicsim_systemc INTERFACE SC_CPLUSPLUS=${NICSIM_SYSTEMC_STANDARD})

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
