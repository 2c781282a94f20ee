# nicsim_firmware(NAME SOURCE... [OPTIONS OPTION...]) builds NAME.elf for the NIC's processor, in the current binary
# folder. The sources are C, assembly and the headers that they include. The options are those of GCC.
function(nicsim_firmware name)
  cmake_parse_arguments(ARG "" "" OPTIONS ${ARGN})
  get_property(prefix GLOBAL PROPERTY NICSIM_PREFIX)
  foreach(source ${ARG_UNPARSED_ARGUMENTS})
    cmake_path(ABSOLUTE_PATH source)
    list(APPEND files ${source})
  endforeach()
  set(sources ${files})
  list(FILTER sources EXCLUDE REGEX "\\.h$")
  add_custom_command(OUTPUT ${name}.elf COMMAND ${prefix}/bin/nicsim-cc -O2 ${sources} ${ARG_OPTIONS} -o ${name}.elf
                     DEPENDS ${files} ${prefix}/share/nicsim/kit/libnicsim.a VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${name}.elf)
  if(TARGET nicsim_firmware_kit)
    add_dependencies(${name} nicsim_firmware_kit)
  endif()
endfunction()
