#include "systems/eci/hardware/doorbells.h"

#include <fmt/format.h>

#include <cstring>

namespace nicsim::eci {

using sim::Time;

Doorbells::Doorbells(const sim::Scope& scope, const sim::Clock& clock) : Clocked(scope, clock) {
  scope.on_stall([this](sim::Simulation::Lines& report) {
    for (const auto& [offset_B, read] : held_reads_) {
      report.push_back(
          fmt::format("a read waits for the directory to pull its twin at {:#x}; use the two lines in turn",
                      proto::eci::kDoorbellLines.base + offset_B));
    }
  });
}

void Doorbells::on_line(sim::Payload& payload, Time at) {
  const std::uint64_t offset_B = payload.get_address() / kLine_B * kLine_B;
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
  if (payload.is_write()) {
    if (payload.get_data_length() == kLine_B) {
      std::memcpy(static_cast<void*>(&written_back_[offset_B]), payload.get_data_ptr(), kLine_B);
    }
    lines.respond(payload, clock_.edge_after(at, {1}));
  } else if (const std::uint64_t twin_B = proto::eci::twin_of(offset_B); held_reads_.emplace(twin_B, &payload).second) {
    local.send(at, {Event::lci, {proto::eci::kDoorbellLines.base + twin_B}, {}, twin_B});
  } else {
    let_go(payload, at);
  }
}

void Doorbells::run() {
  while (pulled_.ready()) {
    const std::uint64_t offset_B = pulled_.pop().tag;
    sim::Payload& read = *held_reads_.extract(offset_B).mapped();
    const auto full = written_back_.extract(offset_B);
    if (full.empty() || full.mapped().length_B == 0 || full.mapped().length_B > full.mapped().bytes.size()) {
      let_go(read, scope_.now());
      continue;
    }
    ++rung_;
    auto& write = writes_.take(tlm::TLM_WRITE_COMMAND, 0, {});
    proto::eci::DoorbellLine& line = (write.context = {full.mapped(), &read}).line;
    sim::prepare(write, tlm::TLM_WRITE_COMMAND, line.bar_offset_B, std::span(line.bytes).first(line.length_B));
    write.deferral.trace = sim::trace_of(read);
    bar.send(write, clock_.edge_after(scope_.now(), {1}));
  }
}

}  // namespace nicsim::eci
