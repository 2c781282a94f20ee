#include "models/iommu/iommu.h"

namespace nicsim::iommu {

using pcie::TlpKind;
using pcie::TlpTrain;
using sim::Time;

Iommu::Iommu(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock, sim::AddressRange interrupt_range)
    : sc_module(name),
      in("in", [this](Time /*at*/, TlpTrain& requests) { on_requests(requests); }),
      out("out", [this](Time at, pcie::TableRead& read) { translator_.on_entry(read.tag, read.is_ok, at); }),
      buffers_(scope.buffers()),
      interrupt_range_(interrupt_range),
      translator_(
          scope, config.translator, clock, Place::host,
          [this](WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
            read_entry(walker, address, into, at);
          },
          [this](TlpTrain& requests, std::optional<std::uint64_t> page) { forward(requests, page); }) {}

void Iommu::on_requests(TlpTrain& requests) {
  const Lookup lookup{
      .page = requests.address.value / sim::kPage_B * sim::kPage_B,
      .span = requests.trace.span,
      .needs_translation = requests.kind != TlpKind::completion && !interrupt_range_.contains(requests.address.value),
      .needs_write_right = requests.kind != TlpKind::read,
      .is_posted = requests.kind == TlpKind::write};
  translator_.submit(lookup, std::move(requests));
}

void Iommu::read_entry(WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
  out.send(at, {.times = {buffers_, at},
                .address = {address},
                .data = into.data(),
                .length_B = static_cast<std::uint16_t>(into.size()),
                .tag = static_cast<std::uint16_t>(walker),
                .kind = TlpKind::read,
                .requester = pcie::DeviceId::iommu});
}

void Iommu::forward(TlpTrain& requests, std::optional<std::uint64_t> page) {
  requests.is_refused = requests.is_refused || !page;
  requests.address.value = page.value_or(0) + (requests.address.value % sim::kPage_B);
  const Time first = requests.times.front();
  out.send(first, std::move(requests));
}

}  // namespace nicsim::iommu
