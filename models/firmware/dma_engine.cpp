#include "models/firmware/dma_engine.h"

#include <fmt/format.h>

#include <algorithm>

#include "proto/device/descriptors.h"
#include "proto/device/page_table.h"

namespace nicsim::firmware {

DmaEngine::DmaEngine(const sim::Scope& scope, const sim::Clock& clock, sim::RegisterFile& registers,
                     LocalMemory& memory, Hooks hooks)
    : core("core", [this](sim::Time at, ports::HostRequest& request) { bus.send(at, std::move(request)); }),
      bus("host",
          [this](sim::Time at, const ports::HostReply& reply) {
            const bool is_own = ports::owner_of(reply.tag) == ports::Interposer::firmware;
            if (is_own || reply.status != ports::HostStatus::ok) {
              replies_.post(clock_.edge_after(at, {1}), reply);
            }
            if (!is_own) {
              core.reply(at, reply);
            }
          }),
      scope_(scope),
      clock_(clock),
      registers_(registers),
      memory_(memory),
      hooks_(std::move(hooks)) {
  registers.add(proto::system_registers::kDmaEnable);
  registers.add(proto::system_registers::kDmaDoorbell,
                [this](std::uint64_t address) { on_doorbell(static_cast<std::uint32_t>(address)); });
}

std::string DmaEngine::find_mistake(std::uint32_t address, const Descriptor& descriptor) const {
  if ((descriptor.flags & Descriptor::kValid) == 0) {
    return fmt::format(
        "before its descriptor at {:#x} was visible; set DMA_VALID first, and keep the compiler from moving that store",
        address);
  }
  if (descriptor.length_B == 0 ||
      std::uint64_t{descriptor.bus_low % sim::kPage_B} + descriptor.length_B > sim::kPage_B ||
      !memory_.range().contains(descriptor.local, descriptor.length_B)) {
    return fmt::format("for {} B at {:#x}; a transfer must lie within local memory, and within one page of the bus",
                       descriptor.length_B, descriptor.local);
  }
  return {};
}

void DmaEngine::on_doorbell(std::uint32_t address) {
  if ((registers_[proto::system_registers::kDmaEnable] & 1U) == 0) {
    return;
  }
  const bool is_in_memory = address % 4 == 0 && memory_.range().contains(address, sizeof(Descriptor));
  const auto descriptor =
      is_in_memory ? proto::load<Descriptor>(memory_.bytes(address, sizeof(Descriptor))) : Descriptor{};
  const auto slot =
      static_cast<std::size_t>(std::ranges::find(transfers_, sim::BufferRef(), &Transfer::buffer) - transfers_.begin());
  const std::string mistake = !is_in_memory ? fmt::format("with {:#x}, which is no word of local memory", address)
                              : slot >= proto::system_registers::kDmaTransfers
                                  ? "while all its transfers were in flight"
                                  : find_mistake(address, descriptor);
  if (!mistake.empty()) {
    hooks_.mistake("rang SYSTEM_DMA_DOORBELL " + mistake);
    return;
  }
  const bool is_write = (descriptor.flags & Descriptor::kToHost) != 0;
  if (!memory_.check(address, sizeof descriptor) ||
      (is_write && !memory_.check(descriptor.local, descriptor.length_B))) {
    end(address, descriptor.flags, false);
    return;
  }
  const auto on_end = [=, this](const Transfer& ended, bool has_succeeded) {
    if (has_succeeded && !is_write) {
      memory_.write(descriptor.local, ended.buffer->bytes());
    }
    end(address, descriptor.flags, has_succeeded);
  };
  start(slot, {scope_.buffers().copy_of(memory_.bytes(descriptor.local, descriptor.length_B)), on_end},
        is_write ? ports::HostOperation::write : ports::HostOperation::read,
        {std::uint64_t{descriptor.bus_high} << 32U | descriptor.bus_low}, clock_.edge_after(scope_.now(), {1}));
}

void DmaEngine::end(std::uint32_t address, std::uint32_t flags, bool has_succeeded) {
  flags = (flags & ~Descriptor::kValid & ~Descriptor::kFailed) | (has_succeeded ? 0 : Descriptor::kFailed);
  memory_.write(address + std::uint32_t{offsetof(Descriptor, flags)}, proto::bytes_of(flags));
  if ((flags & Descriptor::kInterrupt) != 0) {
    hooks_.interrupt();
  }
}

void DmaEngine::read_entry(sim::BusAddress address, sim::Time at, std::function<void(std::uint64_t)> on_entry) {
  start(transfers_.size() - 1,
        {scope_.buffers().take(sizeof(std::uint64_t)),
         [on_entry = std::move(on_entry)](const Transfer& ended, bool has_succeeded) {
           on_entry(has_succeeded ? proto::load<std::uint64_t>(ended.buffer->bytes()) : proto::TableEntry::kUnreadable);
         }},
        ports::HostOperation::read, address, at);
}

// A read passes the engine's payload, but not firmware's own writes.
void DmaEngine::start(std::size_t slot, Transfer transfer, ports::HostOperation operation, sim::BusAddress address,
                      sim::Time at) {
  writes_in_flight_ += operation == ports::HostOperation::write ? 1 : 0;
  const sim::BufferRef& buffer = (transfers_.at(slot) = std::move(transfer)).buffer;
  bus.send(at, {address,
                buffer->bytes(),
                buffer,
                ports::own_tag(ports::Interposer::firmware, static_cast<std::uint32_t>(slot)),
                {},
                operation,
                is_writing() ? ports::Ordering::behind_writes : ports::Ordering::relaxed});
}

void DmaEngine::run() {
  while (replies_.ready()) {
    const ports::HostReply reply = replies_.pop();
    if (reply.status == ports::HostStatus::bus_error || reply.status == ports::HostStatus::timeout) {
      hooks_.completion_error({reply.address.value});
    }
    if (ports::owner_of(reply.tag) == ports::Interposer::firmware) {
      writes_in_flight_ -= reply.operation == ports::HostOperation::write ? 1 : 0;
      const Transfer ended = std::exchange(transfers_.at(static_cast<std::uint32_t>(reply.tag)), {});
      ended.on_end(ended, reply.status == ports::HostStatus::ok);
    }
  }
}

}  // namespace nicsim::firmware
