#include "systems/eci/hardware/applications.h"

#include "systems/eci/formats/home_map.h"

namespace nicsim::eci {

using sim::Time;

void Applications::run() {
  const Time next_cycle = clock_.edge_after(scope_.now(), {1});
  while (arriving_.ready()) {
    const Asked asked = arriving_.pop();
    const LocalRequest& request = asked.request;
    if (!is_local(request.event) || !proto::eci::kFpgaHome.contains(request.address.value) ||
        (request.address.value % kLine_B) + request.data.size() > kLine_B) {
      reply(next_cycle, asked, false);
      continue;
    }
    const Line line = proto::eci::line_of(request.address);
    sim::Ring<Asked>& requests = lines_[line].requests;
    requests.push(asked);
    if (requests.size() == 1) {
      begin_next(next_cycle, line);
    }
  }
}

void Applications::begin_next(Time at, Line line) {
  Use& use = lines_.at(line);
  while (!use.requests.empty() && use.requests.front().request.event == (use.is_locked ? Event::ll : Event::ul)) {
    reply(at, use.requests.pop(), false);
  }
  if (!use.requests.empty()) {
    const LocalRequest& request = use.requests.front().request;
    submit_(at, coherence_message(request.event, line, request.trace));
  } else if (!use.is_locked) {
    lines_.erase(line);
  }
}

void Applications::finish(Time at, Line line) {
  Use& use = lines_.at(line);
  const Asked asked = use.requests.pop();
  use.is_locked = asked.request.event == Event::ll || (use.is_locked && asked.request.event != Event::ul);
  reply(at, asked, true);
  begin_next(clock_.edge_after(at, {1}), line);
}

}  // namespace nicsim::eci
