#pragma once

#include <optional>
#include <vector>

#include "models/pcie/completer.h"
#include "models/ports/host_port.h"

namespace nicsim::pcie {

struct DmaConfig {
  using enum sim::Origin;
  sim::Params params;

  sim::Cycles tx_cycles =
      params.cycles({"tx_cycles", "30", "1..100000", assumed, "From the DMA engine to the link, in NIC cycles"});
  sim::Cycles rx_cycles =
      params.cycles({"rx_cycles", "12", "1..100000", assumed, "From the link to the NIC's core, in NIC cycles"});
  std::uint32_t write_buffer_B =
      params.size({"write_buffer", "8KiB", "4KiB..16MiB", assumed, "Write data between the DMA engine and the link"});
};

/// The NIC's PCIe endpoint: a host port on one side, and on the other a link and the accesses to its BAR.
///
/// One engine cuts writes at the MPS and sends them in order, at the width of the NIC's datapath.
/// Another cuts reads at the MRRS and sends one a cycle while it has tags.
class DmaAdapter : public sc_core::sc_module {
 public:
  struct Datapath {
    sim::Clock clock;
    std::uint32_t width_B;
  };

  /// `core` names the engines' resources, and `bus` those of the link.
  DmaAdapter(const sc_core::sc_module_name& name, const sim::Scope& core, const sim::Scope& bus, const Config& config,
             const DmaConfig& dma, const Datapath& datapath, sim::AddressRange bar);

  sim::Target<ports::HostPort> host;
  Port port;
  Completer completer;

 private:
  static constexpr std::uint8_t kWriteSource = 1;
  static constexpr std::uint8_t kReadSource = 2;

  struct Job {
    ports::HostRequest request;
    std::uint32_t issued_B = 0;

    [[nodiscard]] int rank() const { return static_cast<int>(request.ordering); }
  };

  struct Read {
    ports::HostReply reply;
    std::uint32_t missing_B = 0;

    void clear() { *this = {}; }
  };

  void on_request(sim::Time at, ports::HostRequest& request);
  static Tlp next_tlp(const Job& job, std::uint32_t limit_B);
  bool issue_write(sim::Timed<Job>& write);
  bool issue_read(sim::Timed<Job>& read);
  void run_writes();
  void run_reads();
  void on_received(sim::Time at, Tlp& tlp);
  void on_sent(sim::Train<Tlp> train);

  sim::Clock clock_;
  sim::Cycles rx_cycles_;
  sim::Time tx_latency_;
  std::uint32_t max_payload_B_;
  std::uint32_t max_read_request_B_;

  sim::Process write_process_;
  sim::Inbox<Job> ordered_jobs_{write_process_};
  std::optional<sim::Timed<Job>> write_;
  sim::Serialiser write_path_;
  sim::CreditPool<> write_buffer_;
  sim::Ring<ports::HostReply> unsent_writes_;

  sim::Process read_process_;
  sim::Inbox<Job> read_jobs_{read_process_};
  std::optional<sim::Timed<Job>> read_;
  Read* read_being_issued_ = nullptr;
  sim::Serialiser read_path_;
  sim::CreditPool<> tags_;
  sim::Ring<std::uint16_t> free_tags_;
  std::vector<Read*> read_of_tag_;
  sim::Pool<Read> reads_;
};

}  // namespace nicsim::pcie
