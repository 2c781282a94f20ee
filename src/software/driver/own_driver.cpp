#include "software/driver/own_driver.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "proto/device/address_map.h"
#include "sim/register_map.h"
#include "software/driver/cmac_driver.h"
#include "software/kit/nicsim_driver.h"

namespace nicsim::software {

struct OwnDriver::Session : nicsim_nic {
  struct Area {
    std::unique_ptr<std::uint8_t, void (*)(void*)> bytes;
    std::uint64_t size_B;
    sim::PhysicalAddress location;
  };

  BareHost& host;
  unsigned index;
  sim::AddressRange bar;
  std::vector<Area> areas{};
  std::set<std::uint64_t> warned_of{};

  /// The driver's own loads and stores pass no Storage, so each call ends with the bytes that are due in place.
  class Call {
   public:
    explicit Call(nicsim_nic* nic) : session_(static_cast<Session*>(nic)) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { session_->host.machine.host_memory.settle(); }
    Session* operator->() const { return session_; }

   private:
    Session* session_;
  };

  [[nodiscard]] Cpu& cpu() const { return host.machine.cpu; }

  std::uint64_t access(sim::RegisterMap::Access access) {
    if ((access.size_B != 4 && access.size_B != 8) || access.offset % access.size_B != 0 ||
        access.offset >= bar.size_B) {
      throw sim::RunError(
          fmt::format("the driver accessed {} B at offset {:#x}; an access is 4 or 8 B, aligned, and within the BAR",
                      access.size_B, access.offset));
    }
    const Machine& machine = host.machine;
    const sim::RegisterMap& map = *machine.nics[index].registers;
    const double time_us = sim::to_ns(cpu().now()) / 1000;
    constexpr std::size_t kMostWarnings = 100;
    if (const std::optional mistake = map.find_mistake(access);
        mistake && warned_of.size() < kMostWarnings && warned_of.insert(access.offset).second) {
      machine.scope.warn(fmt::format("at {:.3f} us, the driver {}", time_us, *mistake));
    }
    if (access.is_write) {
      cpu().write_register({bar.base + access.offset}, access.value, access.size_B, false);
    } else {
      access.value = cpu().read_register({bar.base + access.offset}, access.size_B);
    }
    if (machine.log_access) {
      machine.log_access(fmt::format("{:.3f} us {} driver: {}", time_us, machine.scope.path(), map.describe(access)));
    }
    return access.value;
  }

  nicsim_dma lend(std::uint64_t size_B) {
    if (size_B == 0 || size_B > 4 * sim::kGiB) {
      throw sim::RunError(
          fmt::format("the driver asked for {} B of DMA memory; it may have from 1 B to 4 GiB at a time", size_B));
    }
    size_B = sim::round_up<std::uint64_t>(size_B, sim::kPage_B);
    const DmaMemory memory = host.dma.allocate(size_B, index);
    // Pages of calloc take no real memory until they are touched.
    std::uint8_t* bytes =
        areas
            .emplace_back(
                Area{{static_cast<std::uint8_t*>(std::calloc(size_B, 1)), std::free}, size_B, memory.location})
            .bytes.get();
    sim::ensure(bytes != nullptr, "there is no real memory left");
    host.machine.host_memory.lend(memory.location, {bytes, size_B});
    return {bytes, memory.bus.value};
  }

  std::uint32_t poll(const volatile void* word, std::uint32_t value) {
    const auto address = reinterpret_cast<std::uintptr_t>(word);
    for (const Area& area : areas) {
      if (const sim::AddressRange range{reinterpret_cast<std::uintptr_t>(area.bytes.get()), area.size_B};
          range.contains(address, sizeof value)) {
        const sim::PhysicalAddress place = area.location + (address - range.base);
        const auto seen = [&] { return read_value<std::uint32_t>(host.machine.host_memory, place); };
        cpu().poll_until(
            {place.value, sizeof value}, [&] { return seen() != value; }, "a word of its DMA memory to change");
        return seen();
      }
    }
    throw sim::RunError("the driver waits for a word that is not in its DMA memory");
  }

  [[nodiscard]] std::uint64_t address_of_vector(unsigned vector) const {
    if (vector >= 16) {
      throw sim::RunError(fmt::format("the driver named vector {}, and they run from 0 to 15", vector));
    }
    return address_of(static_cast<proto::address_map::Vector>(vector), index);
  }

  void start_link() const {
    await_ready({cpu(), {bar.base + proto::nic_registers::kControlRange.base}});
    if (!host.machine.nics[index].has_firmware) {
      bring_up_cmac({cpu(), {bar.base + proto::nic_registers::kCmacRange.base}}, host.machine.port);
    }
  }
};

OwnDriver::OwnDriver(const std::filesystem::path& library, unsigned nic) : nic_(nic) {
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW);
  entry_ = handle != nullptr ? reinterpret_cast<int (*)(nicsim_nic*)>(dlsym(handle, "nicsim_driver")) : nullptr;
  if (entry_ == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    throw sim::InputError(fmt::format("{}; define nicsim_driver, and build with cc -shared -fPIC", dlerror()));
  }
}

void OwnDriver::run(BareHost& host) {
  using Call = Session::Call;
  const nicsim_nic calls{
      host.machine.node,
      [](nicsim_nic* nic, std::uint64_t offset, unsigned size_B) { return Call(nic)->access({offset, size_B}); },
      [](nicsim_nic* nic, std::uint64_t offset, unsigned size_B, std::uint64_t value) {
        Call(nic)->access({offset, size_B, true, size_B == 4 ? value & 0xFFFF'FFFFU : value});
      },
      [](nicsim_nic* nic, std::uint64_t size_B) { return Call(nic)->lend(size_B); },
      [](nicsim_nic* nic, const volatile void* word, std::uint32_t value) { return Call(nic)->poll(word, value); },
      [](nicsim_nic* nic, unsigned vector) { return Call(nic)->address_of_vector(vector); },
      [](nicsim_nic* nic, unsigned vector) {
        const Call call(nic);
        call->cpu().wait_for_interrupt(call->address_of_vector(vector), "an interrupt");
      },
      [](nicsim_nic* nic) { Call(nic)->start_link(); },
      [](nicsim_nic* nic) {
        const Call call(nic);
        call->host.barrier.arrive_and_wait(call->cpu());
      },
      [](nicsim_nic* nic, std::uint64_t duration_ns) {
        constexpr std::uint64_t kPastTheEnd_ns = (sim::kLongestRun / std::chrono::nanoseconds(1)) + 1;
        Call(nic)->cpu().sleep(std::chrono::nanoseconds(std::min(duration_ns, kPastTheEnd_ns)));
      },
      [](nicsim_nic* nic) { return static_cast<std::uint64_t>(Call(nic)->cpu().now() / std::chrono::nanoseconds(1)); },
      [](nicsim_nic* nic, const char* line) { Call(nic)->host.machine.print(line); }};
  Session& session = *sessions_.emplace_back(
      new Session{calls, host, nic_, host.pci.find(proto::config_space::Class::network, nic_).bar});
  if (const int status = entry_(&session); status != 0) {
    throw sim::RunError(fmt::format("the driver returned {}", status));
  }
}

}  // namespace nicsim::software
