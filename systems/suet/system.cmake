# Wireshark's dissector for SUE-T.
install(FILES ${CMAKE_CURRENT_LIST_DIR}/suet.lua DESTINATION share/nicsim)
