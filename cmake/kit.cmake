# The firmware kit lies in share/nicsim/kit beside bin, in the build tree and when installed.
set(kit ${PROJECT_BINARY_DIR}/share/nicsim/kit)
set_property(GLOBAL PROPERTY NICSIM_PREFIX ${PROJECT_BINARY_DIR})
include(${CMAKE_CURRENT_LIST_DIR}/firmware.cmake)

configure_file(src/software/kit/nicsim-cc bin/nicsim-cc COPYONLY)
file(GLOB kit_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/software/kit
     src/software/kit/*.h src/software/kit/*.ld src/software/kit/src/*)
foreach(file ${kit_files})
  configure_file(src/software/kit/${file} ${kit}/${file} COPYONLY)
endforeach()

configure_file(src/software/kit/nicsim-kernel bin/nicsim-kernel COPYONLY)
foreach(header models/slot/kernel.h models/slot/verilog_kernel.h src/proto/device/slot_call.h src/proto/wire/ids.h
               src/sim/address.h)
  string(REGEX REPLACE ^src/ "" included_as ${header})
  configure_file(${header} ${kit}/${included_as} COPYONLY)
endforeach()

# The generator of the header needs no more of a system than its list of registers.
list(TRANSFORM systems REPLACE ".+" "systems/\\0/register_list.cpp" OUTPUT_VARIABLE register_lists)
file(GLOB generator CONFIGURE_DEPENDS src/software/kit/write_header.cpp ${register_lists})
add_executable(nicsim_write_header ${generator})
target_link_libraries(nicsim_write_header PRIVATE nicsim_proto)
nicsim_warnings(nicsim_write_header)
set_target_properties(nicsim_write_header PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_command(OUTPUT ${kit}/nicsim_registers.h COMMAND nicsim_write_header > ${kit}/nicsim_registers.h
                   DEPENDS nicsim_write_header)
add_custom_target(nicsim_register_header DEPENDS ${kit}/nicsim_registers.h)
set(kit_products ${kit}/nicsim_registers.h)

find_program(NICSIM_RISCV_AR riscv64-unknown-elf-ar)
if(NICSIM_RISCV_AR)
  list(TRANSFORM kit_files PREPEND ${kit}/ OUTPUT_VARIABLE kit_copies)
  list(FILTER kit_files INCLUDE REGEX ^src/)
  set(cc ${PROJECT_BINARY_DIR}/bin/nicsim-cc)
  # Paths in the debug information are those within the kit, wherever it is installed.
  foreach(source ${kit_files})
    list(APPEND compile_all COMMAND ${cc} -O2 -Wall -Wextra -Wconversion $<IF:$<BOOL:${NICSIM_WERROR}>,-Werror,-Wall>
                                    -ffile-prefix-map=${kit}=. -c ${source} -o ${source}.o)
    list(APPEND objects ${source}.o)
  endforeach()
  add_custom_command(OUTPUT ${kit}/libnicsim.a ${kit}/nic.elf ${compile_all}
                     COMMAND ${CMAKE_COMMAND} -E rm -f libnicsim.a
                     COMMAND ${NICSIM_RISCV_AR} rcsD libnicsim.a ${objects}
                     COMMAND ${CMAKE_COMMAND} -E rm ${objects}
                     COMMAND ${cc} -o nic.elf
                     DEPENDS ${kit_copies} ${kit}/nicsim_registers.h ${cc} WORKING_DIRECTORY ${kit} VERBATIM)
  list(APPEND kit_products ${kit}/nic.elf)
  set(include_firmware ".incbin \\\"${kit}/nic.elf\\\"")
else()
  message(WARNING "gcc-riscv64-unknown-elf is missing, so this nicsim will have no firmware of its own")
endif()
add_custom_target(nicsim_firmware_kit DEPENDS ${kit_products})
add_dependencies(nicsim_firmware_kit nicsim_register_header)

# The firmware is inside the library too, so that it is found from any folder.
configure_file(platforms/builder/shipped_firmware.cpp.in shipped_firmware.cpp @ONLY)
set_source_files_properties(${PROJECT_BINARY_DIR}/shipped_firmware.cpp PROPERTIES
  OBJECT_DEPENDS "${kit_products}" COMPILE_OPTIONS -fno-lto SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(nicsim_platforms PRIVATE ${PROJECT_BINARY_DIR}/shipped_firmware.cpp)
add_dependencies(nicsim_platforms nicsim_firmware_kit)
