# The benchmark is not a test: scripts/bench builds and runs it.
add_executable(nicsim_bench EXCLUDE_FROM_ALL speed.cpp)
target_link_libraries(nicsim_bench PRIVATE nicsim_test_support)
add_dependencies(nicsim_bench nicsim)

# ns-3 is under the GPL, and is linked only into this program of its own.
add_executable(ns3_baseline EXCLUDE_FROM_ALL ns3_baseline.cc)
target_compile_options(ns3_baseline PRIVATE -O2 -UNDEBUG)
set_target_properties(ns3_baseline PROPERTIES CXX_STANDARD 17)
target_link_libraries(ns3_baseline PRIVATE
  ns3-applications ns3-internet ns3-point-to-point ns3-traffic-control ns3-network ns3-core)
