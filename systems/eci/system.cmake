# The directory's table is inside the library, so that it is found from any folder.
file(READ ${CMAKE_CURRENT_LIST_DIR}/protocol.txt table)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/protocol.txt)
configure_file(${CMAKE_CURRENT_LIST_DIR}/shipped_table.cpp.in eci_shipped_table.cpp @ONLY)
target_sources(nicsim_machine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/eci_shipped_table.cpp)
