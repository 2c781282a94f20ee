#include "models/iommu/nic_tlb.h"

namespace nicsim::iommu {

using ports::HostReply;
using ports::HostRequest;
using sim::Time;

NicTlb::NicTlb(const sc_core::sc_module_name& name, const sim::Scope& scope, const TranslatorConfig& config,
               const sim::Clock& clock)
    : sc_module(name),
      core("core", sim::for_each_message([this](Time at, HostRequest& request) { on_request(at, request); })),
      bus("bus", sim::for_each_message([this](Time at, const HostReply& reply) { on_reply(at, reply); })),
      clock_(clock),
      translator_(
          scope, config, clock, sim::WindowDepth::nic_walkers,
          [this](WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
            bus.send(at, {sim::BusAddress{address},
                          into,
                          nullptr,
                          ports::kInterposerTag | walker,
                          {},
                          ports::HostOperation::read,
                          ports::Ordering::relaxed});
          },
          [this](HostRequest& request, std::optional<std::uint64_t> address, Time at) {
            forward(request, address, at);
          }) {
  translator_.set_request_lead(sim::kInstant);
}

void NicTlb::on_request(Time at, HostRequest& request) {
  const Lookup lookup{.address = request.address.value,
                      .span = request.trace.span,
                      .needs_translation = request.address.is_virtual,
                      .needs_write_right = request.operation != ports::HostOperation::read,
                      .is_posted = ports::is_posted(request.operation),
                      .is_ordered = request.ordering == ports::Ordering::behind_writes};
  translator_.submit(at, lookup, std::move(request));
}

void NicTlb::forward(HostRequest& request, std::optional<std::uint64_t> address, Time at) {
  if (address) {
    request.address = sim::BusAddress{*address};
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
