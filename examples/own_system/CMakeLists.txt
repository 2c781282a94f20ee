cmake_minimum_required(VERSION 3.25)
project(own_system LANGUAGES CXX)

set(NICSIM_GIT "" CACHE STRING "A git URL to build nicsim from. Without one, the installed package is used")
if(NICSIM_GIT)
  include(FetchContent)
  FetchContent_Declare(nicsim GIT_REPOSITORY ${NICSIM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(nicsim)
else()
  find_package(nicsim 0.1 REQUIRED)
endif()

add_executable(own_system own_system.cpp)
target_link_libraries(own_system PRIVATE nicsim::nicsim)
