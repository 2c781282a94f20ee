#pragma once

#include <deque>

#include "models/ports/dma_port.h"
#include "sim/arbiter.h"
#include "sim/clock.h"
#include "sim/tickets.h"
#include "systems/centaur/hardware/config.h"

namespace nicsim::centaur {

/// The way to the shared space. It cuts its clients' requests into lines of 64 B, and translates those. Reads and
/// writes have separate tags, and the clients take turns at each separately.
class LinePort {
 public:
  struct Client {
    Client(const std::string& name, sim::MessageHandler<ports::HostRequest> on_request)
        : socket(name.c_str(), std::move(on_request)) {}

    sim::Target<ports::HostPort> socket;
    /// The bytes that the client has read, and written.
    std::array<std::uint64_t, 2> moved_B{};
    std::uint64_t lines = 0;
  };

  /// Construct it inside a module.
  LinePort(const sim::Scope& scope, const Config& config, ports::DmaPort& host, unsigned client_count);

  std::deque<Client> clients;
  std::vector<sim::BusAddress> pages;
  /// While this is false, the lines that have not been issued are aborted.
  bool is_enabled = false;

  [[nodiscard]] bool is_idle() const {
    return arrivals_.empty() && reads_.requests.in_use() + writes_.requests.in_use() == 0;
  }
  /// When the last write or read of data ended, or never while a write is under way. The last client's reads are polls.
  [[nodiscard]] sim::Time moved_at() const { return writes_.requests.in_use() == 0 ? moved_at_ : sim::kNever; }

 private:
  struct Request {
    ports::HostRequest whole;
    std::uint32_t client = 0;
    std::uint32_t issued_B = 0;
    std::uint32_t lines_open = 0;
    ports::HostStatus status = ports::HostStatus::ok;
  };

  struct Lane {
    Lane(LinePort& port, ports::DmaPort& host, const std::string& name, std::uint32_t tag_count, const Config& config);

    std::uint32_t free_tags;
    sim::Gauge lines;
    ports::DmaChannel dma;
    sim::TicketTable<Request> requests;
    /// For each client, the tickets of its requests that have lines to issue.
    std::deque<sim::Ring<std::uint32_t>> waiting;
    sim::Arbiter arbiter;
    std::uint32_t turn_of = 0, left_in_turn = 0;
    sim::Time next_at{};
    sim::Resource& path;
    sim::Resource& tags;
    sim::StallTimer stall{tags};
  };

  void issue_line(Lane& lane);
  void end_line(Lane& lane, std::uint32_t ticket, ports::HostStatus status);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t batch_;
  Lane reads_, writes_;
  sim::Time moved_at_{};
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Request> arrivals_{process_};
  sim::Counter lines_read_ = scope_.counter("lines_read", "lines", "Reads of the shared space, with polls");
  sim::Counter lines_written_ = scope_.counter("lines_written", "lines", "Writes to the shared space");
};

}  // namespace nicsim::centaur
