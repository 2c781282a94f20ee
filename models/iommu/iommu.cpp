#include "models/iommu/iommu.h"

#include <boost/endian/conversion.hpp>

#include "proto/device/address_map.h"

namespace nicsim::iommu {
using pcie::TableRead;
using pcie::TlpKind;
using pcie::TrainPtr;
using sim::Time;

Iommu::Iommu(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock)
    : sc_module(name),
      in("in", [this](Time /*at*/, TrainPtr& requests) { on_requests(requests); }),
      out("out",
          [this](Time at, TableRead& read) {
            if (read.tag == TableRead::kDrainTag) {
              translator_.on_drained(at);
            } else if (read.tag == TableRead::kSlotTag) {
              translator_.free_slot(at);
            } else {
              translator_.on_entry(read.tag, read.is_ok, at);
            }
          }),
      buffers_(scope.buffers()),
      has_read_slots_(config.is_enabled && config.translator.read_slots > 0),
      translator_(scope, config.is_enabled ? config.translator : config.translator.switched_off(), clock,
                  {.read_entry = [this](auto... arguments) { read_entry(arguments...); },
                   .forward = [this](TrainPtr& requests, const Mapping& mapping) { forward(requests, mapping); },
                   // A read of memory takes effect after all that came before it.
                   .drain =
                       [this](Time at) {
                         read_entry(TableRead::kDrainTag, proto::address_map::host_memory(0).base, drained_, at);
                       }}) {
  translator_.registers.add(proto::translation_registers::kPassThrough,
                            [this](std::uint64_t bus) { passes_through_.set(bus % passes_through_.size()); });
}

[[gnu::flatten]] void Iommu::on_requests(TrainPtr& requests) {
  const auto bus = static_cast<std::uint8_t>(requests->requester);
  const bool is_query = requests->kind == TlpKind::translation;
  requests->holds_slot = has_read_slots_ && requests->kind == TlpKind::read;
  const Lookup lookup{.page = requests->address.value / sim::kPage_B * sim::kPage_B,
                      .span = requests->trace.span,
                      .needs_translation = requests->kind != TlpKind::completion && !requests->is_translated &&
                                           !passes_through_[bus] &&
                                           !proto::address_map::kInterrupts.contains(requests->address.value),
                      .needs_write_right = requests->kind != TlpKind::read && !is_query,
                      .is_posted = requests->kind == TlpKind::write,
                      .is_ordered = !requests->is_relaxed,
                      .is_query = is_query,
                      .needs_slot = requests->holds_slot,
                      .bus = bus};
  translator_.submit(lookup, std::move(requests));
}

void Iommu::read_entry(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
  TrainPtr read(new pcie::TlpTrain{.times = {buffers_, at},
                                   .address = {address},
                                   .data = into.data(),
                                   .length_B = static_cast<std::uint16_t>(into.size()),
                                   .tag = static_cast<std::uint16_t>(walker),
                                   .kind = TlpKind::read,
                                   .requester = pcie::Bus::iommu});
  out.send(at, std::move(read));
}

void Iommu::forward(TrainPtr& requests, const Mapping& mapping) {
  if (requests->kind == TlpKind::translation) {
    boost::endian::store_little_u64(requests->data, mapping.encode());
  } else {
    requests->is_refused = requests->is_refused || !mapping.is_present();
    requests->address.value = mapping.translate(requests->address.value);
  }
  const Time first = requests->times.front();
  out.send(first, std::move(requests));
}

}  // namespace nicsim::iommu
