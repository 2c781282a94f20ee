#include "sim/router.h"

namespace nicsim::sim {

Router::Router(const sc_core::sc_module_name& name, Calendar& calendar, std::vector<AddressRange> ranges)
    : sc_module(name),
      in(
          "in", calendar,
          [this](Payload& payload, Time at) {
            if (MemoryInitiator* socket = decode(payload)) {
              socket->send(payload, at);
            } else {
              payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
              in.respond(payload, at);
            }
          },
          [this](Payload& payload) {
            MemoryInitiator* socket = decode(payload);
            return socket != nullptr ? socket->debug(payload) : 0;
          }),
      ranges_(std::move(ranges)) {
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    out.emplace_back(sc_core::sc_gen_unique_name("out"), calendar,
                     [this](Payload& payload, Time at) { in.respond(payload, at); });
  }
}

MemoryInitiator* Router::decode(Payload& payload) {
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    if (ranges_[i].contains(payload.get_address(), payload.get_data_length())) {
      payload.set_address(payload.get_address() - ranges_[i].base);
      return &out[i];
    }
  }
  return nullptr;
}

}  // namespace nicsim::sim
