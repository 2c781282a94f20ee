#include "systems/eci/hardware/held_completions.h"

namespace nicsim::eci {

using proto::eci::HeldRead;
using sim::Time;

void HeldCompletions::on_line(sim::Payload& payload, Time at) {
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
  if (payload.is_write()) {
    lines.respond(payload, clock_.edge_after(at, {1}));
  } else if (!answer(payload, at)) {
    held_reads_.emplace(HeldRead::at(payload.get_address()).entry_offset_B, &payload);
    ++holds_;
  }
}

/// False if the read must wait.
bool HeldCompletions::answer(sim::Payload& read, Time at) {
  const HeldRead wanted = HeldRead::at(read.get_address());
  const auto found = entries_.find(wanted.entry_offset_B);
  const bool has_come = found != entries_.end() && found->second.back() == wanted.owner;
  if (!has_come && wanted.waits) {
    return false;
  }
  const std::span data = sim::data_of(read);
  std::ranges::fill(data, 0);
  data[proto::kQueueEntry_B - 1] = wanted.owner ^ 1U;
  if (has_come) {
    std::ranges::copy(found->second, data.begin());
  }
  lines.respond(read, clock_.edge_after(at, {1}));
  return true;
}

void HeldCompletions::run() {
  while (arriving_.ready()) {
    const LocalRequest write = arriving_.pop();
    const std::uint64_t offset_B = write.address.value - proto::eci::kHeldEntries.base;
    const bool is_entry =
        write.event == Event::lw && write.data.size() == proto::kQueueEntry_B && offset_B % proto::kQueueEntry_B == 0;
    if (is_entry) {
      ++written_;
      std::ranges::copy(write.data, entries_[offset_B].begin());
      scope_.spans().extend(write.trace.span, scope_.now());
      for (auto [held, end] = held_reads_.equal_range(offset_B); held != end;) {
        held = answer(*held->second, scope_.now()) ? held_reads_.erase(held) : std::next(held);
      }
    }
    entries.reply(clock_.edge_after(scope_.now(), {1}), {write.tag, is_entry});
  }
}

}  // namespace nicsim::eci
