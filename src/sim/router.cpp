#include "sim/router.h"

#include <algorithm>

namespace nicsim::sim {

Router::Router(const sc_core::sc_module_name& name, Calendar& calendar, const std::vector<AddressRange>& ranges)
    : sc_module(name),
      in(
          "in", calendar, [this](Payload& payload, Time at) { route(payload, at); },
          [this](Payload& payload) { return debug(payload); }),
      calendar_(calendar) {
  for (const AddressRange range : ranges) {
    add_range(range);
  }
}

MemoryInitiator& Router::add_range(AddressRange range) {
  ranges_.push_back(range);
  return out.emplace_back(sc_core::sc_gen_unique_name("out"), calendar_,
                          [this](Payload& payload, Time at) { respond(payload, at); });
}

MemoryTarget& Router::add_input() {
  return further_inputs_.emplace_back(
      sc_core::sc_gen_unique_name("further_in"), calendar_,
      [this, index = further_inputs_.size()](Payload& payload, Time at) {
        origins_.emplace_back(&payload, &further_inputs_[index]);
        route(payload, at);
      },
      [this](Payload& payload) { return debug(payload); });
}

void Router::route(Payload& payload, Time at) {
  if (MemoryInitiator* socket = decode(payload)) {
    socket->send(payload, at);
  } else {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    respond(payload, at);
  }
}

void Router::respond(Payload& payload, Time at) {
  MemoryTarget* input = &in;
  if (const auto origin = std::ranges::find_if(origins_, [&](const auto& open) { return open.first == &payload; });
      origin != origins_.end()) {
    input = origin->second;
    origins_.erase(origin);
  }
  input->respond(payload, at);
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
