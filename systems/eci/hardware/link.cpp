#include "systems/eci/hardware/link.h"

#include "proto/device/address_map.h"

namespace nicsim::eci {

Link::Link(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
           const proto::eci::Table& table, const attach::Clocks& clocks)
    : HostLink(name, scope),
      cpu_(scope.part("cpu"), config, [this](MessageRef message) { receive_at_cpu(std::move(message)); }),
      fpga_(scope.part("fpga").at_station(0), config,
            [this](MessageRef message) { receive_at_fpga(std::move(message)); }),
      cache_(scope.part("cache"), config, clocks.host, cpu_),
      cpu_home_(scope.part("cpu"), config, clocks.host, cpu_),
      io_(scope, config, cpu_, fpga_),
      requester_(scope.part("dma").at_station(0), config, clocks, fpga_),
      // A NIC that shares no lines needs no directory on its chip.
      directory_(config.uses_lines() ? scope.part("directory").at_station(0) : scope.part("directory"), config, table,
                 fpga_),
      doorbells_(scope.part("doorbells"), sim::Clock(config.clock)),
      completions_(scope.part("completions"), sim::Clock(config.clock)),
      fpga_memory_("fpga_memory", scope.child("memory"), config.memory, {0, proto::eci::kFpgaMemory.size_B}),
      behind_directory_("behind_directory", scope.calendar(),
                        {proto::eci::kFpgaMemory, proto::eci::kDoorbellLines, proto::eci::kHeldLines}),
      bar_("bar", scope.calendar(), {{0, proto::address_map::kAttachedBar.size_B}}) {
  cpu_.bind(fpga_);
  directory_.memory.bind(behind_directory_.in);
  behind_directory_.out[0].bind(fpga_memory_.socket);
  behind_directory_.out[1].bind(doorbells_.lines);
  behind_directory_.out[2].bind(completions_.lines);
  requester_.held.bind(completions_.entries);
  requester_.local.bind(add_application());
  doorbells_.local.bind(add_application());
  io_.bar.bind(bar_.in);
  doorbells_.bar.bind(bar_.add_input());
}

void Link::receive_at_cpu(MessageRef message) {
  if (message->event) {
    cache_.receive(std::move(message));
  } else if (message->channel == Channel::io_response) {
    io_.receive_response(message);
  } else {
    cpu_home_.receive(std::move(message));
  }
}

void Link::receive_at_fpga(MessageRef message) {
  if (message->event) {
    directory_.receive(std::move(message));
  } else if (message->channel == Channel::io_request) {
    io_.receive_request(std::move(message));
  } else {
    requester_.receive(message);
  }
}

}  // namespace nicsim::eci
