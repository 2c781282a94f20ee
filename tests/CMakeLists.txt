find_package(Catch2 REQUIRED)
find_package(ZLIB REQUIRED)
include(Catch)

set(NICSIM_NIC_CAPTURES ${PROJECT_SOURCE_DIR}/../shared/captures CACHE PATH
    "A folder of further RoCEv2 captures to test with. Those tests are skipped if it is absent.")

set(NICSIM_TEST_SPEC "*" CACHE STRING "Which cases CTest runs, as a Catch2 test spec")
set(NICSIM_TESTS_LEFT_OUT "^$" CACHE STRING "A regular expression for the test files that are not built")
set(NICSIM_TEST_FILES "" CACHE STRING "Patterns below tests/ of the only test files to build")

# The tests spend their time in the libraries, so they themselves are built for a quick compile.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-O0)
add_link_options(-fno-lto)

add_library(nicsim_test_support STATIC support/process.cpp)
target_include_directories(nicsim_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(nicsim_test_support PUBLIC Boost::json fmt::fmt)
target_compile_definitions(nicsim_test_support PUBLIC
  NICSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" NICSIM_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  NICSIM_NIC_CAPTURES="${NICSIM_NIC_CAPTURES}")

if(NOT NICSIM_TEST_FILES)
  list(TRANSFORM systems REPLACE ".+" "systems/\\0/*.cpp" OUTPUT_VARIABLE NICSIM_TEST_FILES)
  list(PREPEND NICSIM_TEST_FILES sim/*.cpp proto/*.cpp exec/*.cpp models/*.cpp platforms/*.cpp)
endif()
file(GLOB sources CONFIGURE_DEPENDS ${NICSIM_TEST_FILES})
list(FILTER sources EXCLUDE REGEX ${NICSIM_TESTS_LEFT_OUT})
add_executable(nicsim_tests support/main.cpp ${sources})
target_link_libraries(nicsim_tests PRIVATE nicsim_exec nicsim_test_support ZLIB::ZLIB Catch2::Catch2)
nicsim_precompile(nicsim_tests)
nicsim_group_by_folder(nicsim_tests)
target_precompile_headers(nicsim_tests PRIVATE support/test.h)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(nicsim_tests nicsim remote_counter reset_recovery)
# SystemC allows one simulation in a process, so each case gets its own.
# Those tagged [slow] only repeat, at length, what the others take through the sanitizers.
catch_discover_tests(nicsim_tests TEST_SPEC ${NICSIM_TEST_SPEC} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")

add_subdirectory(guests)
add_subdirectory(bench)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
endif()
