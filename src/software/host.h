#pragma once

#include <functional>

#include "software/barrier.h"
#include "software/verbs/device.h"

namespace nicsim::software {

/// What a program has on its node.
struct Host {
  unsigned node;
  Cpu& cpu;
  MemoryManager& memory;
  DmaMapper& dma;
  /// The first NIC, with its link up.
  verbs::Device& device;
  /// Every NIC.
  std::deque<verbs::Device>& devices;
  const Machine& machine;
  Barrier& barrier;

  /// Waits for the programs on the other nodes.
  void synchronise() const { barrier.arrive_and_wait(cpu); }
};

/// Runs once on each node. An exception from it fails the run.
using Program = std::function<void(Host&)>;

/// A node on which no driver has touched a NIC.
struct BareHost {
  const Machine& machine;
  const PciDevices& pci;
  DmaMapper& dma;
  Barrier& barrier;
};

using BareProgram = std::function<void(BareHost&)>;

}  // namespace nicsim::software
