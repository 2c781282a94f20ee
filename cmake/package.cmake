include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nicsim)

install(TARGETS nicsim)
install(TARGETS nicsim_main nicsim_platforms nicsim_machine nicsim_proto nicsim_systemc EXPORT nicsim-targets)
install(EXPORT nicsim-targets NAMESPACE nicsim:: DESTINATION ${config_folder})
write_basic_package_version_file(nicsim-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/nicsim-config.cmake cmake/dependencies.cmake cmake/firmware.cmake ${PROJECT_BINARY_DIR}/nicsim-config-version.cmake
        DESTINATION ${config_folder})
install(DIRECTORY src/ models systems platforms DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/nicsim
        FILES_MATCHING PATTERN *.h PATTERN page EXCLUDE PATTERN guest EXCLUDE PATTERN exec EXCLUDE PATTERN kit EXCLUDE)
install(PROGRAMS src/software/kit/nicsim-cc src/software/kit/nicsim-kernel TYPE BIN)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/nicsim DESTINATION share)
install(FILES platforms/cli/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME nicsim)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)
install(DIRECTORY platforms TYPE DOC FILES_MATCHING PATTERN *.toml PATTERN cli EXCLUDE PATTERN builder EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The nicsim project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For building on nicsim, and not for running it.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS
       g++ cmake pkg-config libsystemc-dev libboost1.81-dev libboost-json1.81-dev libboost-program-options1.81-dev
       libtomlplusplus-dev libfmt-dev libisal-dev libpcap-dev libcminpack-dev gcc-riscv64-unknown-elf)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb-multiarch, verilator")
include(CPack)
