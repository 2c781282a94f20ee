include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/nicsim-targets.cmake)

# The package's prefix is the folder above its headers.
get_target_property(nicsim_headers nicsim::nicsim_proto INTERFACE_INCLUDE_DIRECTORIES)
set_property(GLOBAL PROPERTY NICSIM_PREFIX ${nicsim_headers}/../..)
include(${CMAKE_CURRENT_LIST_DIR}/firmware.cmake)
