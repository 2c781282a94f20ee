#include "models/iommu/nic_tlb.h"

namespace nicsim::iommu {

using ports::HostReply;
using ports::HostRequest;
using sim::Time;

NicTlb::NicTlb(const sc_core::sc_module_name& name, const sim::Scope& scope, const TranslatorConfig& config,
               const sim::Clock& clock)
    : sc_module(name),
      core("core", [this](Time at, HostRequest& request) { on_request(at, request); }),
      bus("bus", [this](Time at, const HostReply& reply) { on_reply(at, reply); }),
      buffers_(scope.buffers()),
      clock_(clock),
      translator_(
          scope, config, clock, Place::nic,
          [this](WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
            bus.send(at, {.address = sim::BusAddress{address},
                          .data = into,
                          .tag = ports::kInterposerTag | walker,
                          .ordering = ports::Ordering::relaxed});
          },
          [this](TimedRequest& timed, std::optional<std::uint64_t> page) {
            forward(timed.request, page, timed.times.front());
          }) {}

void NicTlb::on_request(Time at, HostRequest& request) {
  const Lookup lookup{.page = request.address.value / sim::kPage_B * sim::kPage_B,
                      .span = request.trace.span,
                      .needs_translation = request.address.is_virtual,
                      .needs_write_right = request.operation != ports::HostOperation::read,
                      .is_posted = ports::is_posted(request.operation),
                      .is_ordered = request.ordering == ports::Ordering::behind_writes};
  translator_.submit(lookup, {{buffers_, at}, std::move(request)});
}

void NicTlb::forward(HostRequest& request, std::optional<std::uint64_t> page, Time at) {
  if (page) {
    request.address = sim::BusAddress{*page + (request.address.value % sim::kPage_B)};
    bus.send(at, std::move(request));
  } else {
    core.reply(clock_.edge_after(at, {1}), ports::reply_to(request, ports::HostStatus::unmapped));
  }
}

void NicTlb::on_reply(Time at, const HostReply& reply) {
  if ((reply.tag & ports::kInterposerTag) != 0) {
    translator_.on_entry(static_cast<WalkerId>(reply.tag), reply.status == ports::HostStatus::ok, at);
  } else {
    core.reply(at, reply);
  }
}

}  // namespace nicsim::iommu
