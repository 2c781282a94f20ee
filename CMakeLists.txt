cmake_minimum_required(VERSION 3.25)
project(nicsim VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "A cycle-accurate SystemC model of an RDMA NIC and its host")

option(NICSIM_TESTS "Build the tests and the benchmark" OFF)
option(NICSIM_WERROR "Treat warnings in the source as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

include(cmake/systems.cmake)

# Dependencies run one way: platforms -> systems -> models -> src. The protocols know no SystemC.
set(plain_kit src/sim/atomic.cpp src/sim/error.cpp src/sim/register_spec.cpp src/config/input_file.cpp src/config/quantity.cpp
              src/config/word_table.cpp)
nicsim_library(nicsim_proto src/proto/*.cpp ${plain_kit})
target_link_libraries(nicsim_proto PUBLIC Boost::headers fmt::fmt PRIVATE PkgConfig::isal)

list(TRANSFORM systems REPLACE ".+" "systems/\\0/*.cpp" OUTPUT_VARIABLE system_sources)
nicsim_library(nicsim_machine src/*.cpp models/*.cpp systems/reference.cpp ${system_sources}
               EXCLUDE ${plain_kit} src/sim/main.cpp src/proto/ src/software/exec/ src/software/guest/ src/software/kit/)
nicsim_ship_page(nicsim_machine)
target_link_libraries(nicsim_machine PUBLIC nicsim_proto nicsim_systemc
                                     PRIVATE Boost::json Boost::program_options PkgConfig::isal PkgConfig::pcap
                                             PkgConfig::minpack PkgConfig::toml ${CMAKE_DL_LIBS})

nicsim_library(nicsim_platforms platforms/*.cpp EXCLUDE platforms/cli/nicsim.cpp platforms/cli/exec_command.cpp)
nicsim_ship_files(nicsim_platforms)
target_compile_definitions(nicsim_platforms PRIVATE NICSIM_VERSION="${PROJECT_VERSION}")
# Nothing refers to a system by name, so the linker must be told to keep them.
target_link_libraries(nicsim_platforms PUBLIC "$<LINK_LIBRARY:WHOLE_ARCHIVE,nicsim::nicsim_machine>"
                                       PRIVATE Boost::json PkgConfig::isal PkgConfig::toml)

include(cmake/kit.cmake)
nicsim_no_link_time_optimisation(nicsim_platforms)

foreach(target nicsim_machine nicsim_platforms)
  nicsim_precompile(${target})
endforeach()

# All that a program with an sc_main needs.
nicsim_library(nicsim_main src/sim/main.cpp)
target_link_libraries(nicsim_main PUBLIC "$<LINK_LIBRARY:WHOLE_ARCHIVE,nicsim::nicsim_platforms>")
set_target_properties(nicsim_main PROPERTIES EXPORT_NAME nicsim)
add_library(nicsim::nicsim ALIAS nicsim_main)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# Only the command runs guests, so what builds on nicsim needs neither Zydis nor the verbs headers.
find_package(zydis 4 REQUIRED CONFIG)
nicsim_library(nicsim_exec src/software/exec/*.cpp)
target_link_libraries(nicsim_exec PUBLIC nicsim_main PRIVATE Zydis::Zydis)
nicsim_precompile(nicsim_exec)
nicsim_no_link_time_optimisation(nicsim_exec)

nicsim_program(nicsim platforms/cli/nicsim.cpp platforms/cli/exec_command.cpp)
target_link_libraries(nicsim PRIVATE nicsim_exec)

include(cmake/guest.cmake)
include(cmake/package.cmake)

# Each file in examples/ is a host program, and becomes a program of the same name. They are too short for a slow link.
file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  nicsim_program(${name} ${source})
  nicsim_no_link_time_optimisation(${name})
  target_link_options(${name} PRIVATE -fno-lto)
endforeach()

if(NICSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # The folders of examples/ are projects of their own. This gives the linters their compile commands.
  file(GLOB outside CONFIGURE_DEPENDS examples/*/*.cpp)
  add_library(nicsim_outside OBJECT EXCLUDE_FROM_ALL ${outside})
  target_link_libraries(nicsim_outside PRIVATE nicsim::nicsim)
endif()
