#include "models/pcie/completer.h"

#include <fmt/format.h>

namespace nicsim::pcie {

using sim::Time;

Completer::Completer(const sim::Scope& scope, const Config& config, Port& port, Time outward, std::uint64_t base)
    : socket("completer", scope.calendar(), [this](sim::Payload& payload, Time at) { on_response(payload, at); }),
      scope_(scope),
      port_(port),
      outward_(outward),
      base_(base),
      completion_B_(std::min(config.completion_B, config.max_payload_B)),
      unsupported_(scope.counter("unsupported_requests", "TLPs", "Requests that the IOMMU or the target refused")) {
  scope.on_stall([this](sim::Simulation::Lines& lines) {
    if (transactions_.in_use() > 0) {
      lines.push_back(fmt::format("{} requests wait for their target, and hold credits", transactions_.in_use()));
    }
  });
}

void Completer::accept(TlpTrain&& requests, sim::MemoryInitiator& through) {
  if (requests.is_refused) {
    finish(requests);
    return;
  }
  while (!scope_.calendar().shortcuts() && requests.times.size() > 1) {
    issue(requests.split_front(1), through);
  }
  issue(std::move(requests), through);
}

void Completer::issue(TlpTrain&& requests, sim::MemoryInitiator& through) {
  const tlm::tlm_command command = requests.kind == TlpKind::write  ? tlm::TLM_WRITE_COMMAND
                                   : requests.kind == TlpKind::read ? tlm::TLM_READ_COMMAND
                                                                    : tlm::TLM_IGNORE_COMMAND;
  auto& transaction = transactions_.take(command, requests.address.value - base_, {requests.data, requests.total_B()});
  sim::Deferral& deferral = transaction.deferral;
  const Time first = requests.times.front();
  deferral.times = std::move(requests.times);
  deferral.owner = std::move(requests.owner);
  deferral.trace = requests.trace;
  if (command == tlm::TLM_IGNORE_COMMAND) {
    deferral.atomic = {requests.kind == TlpKind::compare_swap, boost::endian::load_little_u64(requests.data),
                       boost::endian::load_little_u64(requests.data + sim::Atomic::kWord_B)};
  }
  transaction.context = std::move(requests);
  through.send(transaction, first);
}

void Completer::on_response(sim::Payload& payload, Time at) {
  auto& transaction = sim::PayloadPool<TlpTrain>::of(payload);
  TlpTrain& requests = transaction.context;
  requests.times = std::move(transaction.deferral.times);
  if (!transaction.deferral.has_response_times) {
    requests.times.retime([at](Time /*arrival*/) { return at; });
  }
  requests.is_refused = !payload.is_response_ok();
  finish(requests);
  payload.release();
}

void Completer::finish(TlpTrain& requests) {
  if (requests.requester == DeviceId::iommu) {
    on_table_read(requests.times.front(), {requests.tag, !requests.is_refused});
    return;
  }
  unsupported_ += requests.is_refused ? requests.times.size() : 0;
  if (requests.kind == TlpKind::write) {
    writes_done_at_ = std::max(writes_done_at_, requests.times.back());
    port_.release(requests);
    return;
  }
  // Completions end at multiples of their size. A refused request gets one, with no data.
  const std::uint32_t piece_B = requests.is_refused ? sim::kPage_B : completion_B_;
  if ((requests.address.value | requests.length_B) % piece_B == 0) {
    complete(requests, 0, piece_B, requests.length_B / piece_B);
    return;
  }
  const auto complete_one = [&](const TlpTrain& request) {
    sim::for_each_piece<std::uint32_t>(
        request.address.value, request.length_B, piece_B,
        [&](std::uint32_t offset_B, std::uint32_t length_B) { complete(request, offset_B, length_B, 1); });
  };
  while (requests.times.size() > 1) {
    complete_one(requests.split_front(1));
  }
  complete_one(requests);
}

/// Sends `each` completions of `length_B` for each request, from `offset_B` into it.
void Completer::complete(const TlpTrain& requests, std::uint32_t offset_B, std::uint32_t length_B, std::uint32_t each) {
  const sim::BusAddress address = requests.address + offset_B;
  const bool ends_requests = offset_B + (each * length_B) == requests.length_B;
  TlpTrain completions{.times = sim::Timetable(scope_.buffers()),
                       .address = address,
                       .trace = requests.trace,
                       .length_B = static_cast<std::uint16_t>(length_B),
                       .payload_dw = requests.is_refused ? std::uint16_t{0} : double_words(address, length_B),
                       .tag = requests.tag,
                       .kind = TlpKind::completion,
                       .requester = requests.requester,
                       .last_every = static_cast<std::uint8_t>(ends_requests ? each : 0),
                       .is_refused = requests.is_refused,
                       .source = kSource,
                       .request_data_credits = static_cast<std::uint8_t>(requests.credits().data)};
  for (std::uint32_t request = 0; request < requests.times.size(); ++request) {
    last_completion_at_ = std::max(last_completion_at_, requests.times[request] + outward_);
    completions.times.push_back(last_completion_at_, each);
  }
  port_.send(std::move(completions));
}

}  // namespace nicsim::pcie
