#include "systems/tcp/workloads/bench.h"

#include <fmt/format.h>

#include <numeric>

#include "analysis/limit_finder.h"
#include "systems/tcp/formats/registers.h"
#include "systems/tcp/software/driver.h"

namespace nicsim::tcp {
namespace {

namespace tcp_reg = proto::tcp_registers;

/// Wireshark knows no protocol on the 4096 ports from here.
constexpr std::uint64_t kFirstTcpPort = 35000;

/// The registers of the measuring logic.
class TcpLogic : public software::RegisterWindow {
 public:
  explicit TcpLogic(const software::Host& host)
      : RegisterWindow(host.cpu, host.device.driver().bar + tcp_reg::kBenchRange.base), node_(host.node) {}

  void command(tcp_reg::Command command) const { write(tcp_reg::kCommand, static_cast<std::uint64_t>(command)); }
  [[nodiscard]] sim::Time time(const sim::RegisterSpec& spec) const {
    return sim::Time(static_cast<std::int64_t>(read(spec)));
  }

  /// It needs no patience of its own: one end of a connection that is stuck times out.
  template <class Condition>
  void until(const Condition& is_done) const {
    const auto has_come = [&] {
      const bool is_so = is_done();
      check();
      return is_so;
    };
    while (!await(has_come)) {
    }
  }

  void until(const sim::RegisterSpec& spec, std::uint64_t least) const {
    until([&] { return read(spec) >= least; });
  }

 private:
  void check() const {
    const std::uint64_t failure = read(tcp_reg::kFailure);
    if (failure == tcp_reg::kWrongData) {
      throw sim::RunError(fmt::format("wrong data: node{} received bytes that were not the next ones sent", node_));
    }
    if (failure != 0) {
      throw sim::RunError(fmt::format(
          "a TCP connection of node{} failed: {}", node_,
          failure == tcp_reg::kNoSession ? "no session was free" : name_of(static_cast<proto::tcp::Ending>(failure))));
    }
    if (read(tcp_reg::kConnections) == 0) {
      throw sim::RunError(fmt::format("the NIC of node{} was reset, and has lost its TCP connections", node_));
    }
  }

  unsigned node_;
};

}  // namespace

std::size_t TcpBench::place_of(unsigned client) const {
  return static_cast<std::size_t>(std::ranges::find(plan_.pairs, client, &sim::NodePair::from) - plan_.pairs.begin());
}

std::uint64_t TcpBench::connections_of(unsigned node) const {
  return plan_.connections * (node == server() ? plan_.pairs.size() : 1);
}

void TcpBench::set_up(software::Host& host) {
  if (!takes_part(host.node)) {
    return;
  }
  software::bring_up_tcp(host);
  const TcpLogic logic(host);
  const bool is_server = host.node == server();
  logic.write(tcp_reg::kPeer, static_cast<std::uint32_t>(software::tcp_address_of(server())));
  logic.write(tcp_reg::kFirstPort, kFirstTcpPort + (is_server ? 0 : place_of(host.node) * plan_.connections));
  logic.write(tcp_reg::kConnections, connections_of(host.node));
  logic.write(tcp_reg::kRequests, plan_.requests);
  logic.write(tcp_reg::kCount, plan_.measures_latency ? 1 : plan_.iterations);
  logic.write(tcp_reg::kSeed, host.machine.seed);
  if (is_server) {
    logic.command(plan_.measures_latency ? tcp_reg::Command::listen_and_echo : tcp_reg::Command::listen);
    logic.until(tcp_reg::kOpened, 0);
  }
}

void TcpBench::connect(software::Host& host) {
  if (takes_part(host.node)) {
    const TcpLogic logic(host);
    if (host.node != server()) {
      logic.command(tcp_reg::Command::open);
    }
    logic.until(tcp_reg::kOpened, connections_of(host.node));
  }
}

void TcpBench::begin(software::Host& host, const Round& round, Threads& threads) {
  if (!takes_part(host.node)) {
    return;
  }
  round_ = round.index;
  is_measured_ = false;
  sent_at_ = sim::kNever;
  messages_ = 0;
  clients_to_tell_ = plan_.pairs.size();
  TcpLogic(host).write(tcp_reg::kSize, plan_.sizes_B[round_]);
  if (host.node == server()) {
    threads.emplace_back([this, &host] { plan_.measures_latency ? watch(host) : measure_bandwidth(host); });
  } else {
    threads.emplace_back([this, &host] { plan_.measures_latency ? measure_round_trips(host) : start_sending(host); });
  }
}

/// Only this end may know that a connection has failed.
void TcpBench::watch(software::Host& host) const {
  TcpLogic(host).until([&] { return is_measured_; });
}

void TcpBench::start_sending(software::Host& host) {
  const TcpLogic logic(host);
  logic.command(tcp_reg::Command::send);
  const sim::Time own = logic.time(tcp_reg::kSentAt);
  sent_at_ = std::min(sent_at_, own);
  std::uint64_t messages = plan_.iterations * plan_.connections;
  if (term.is_set()) {
    term.sleep_to_end(host.cpu);
    logic.command(tcp_reg::Command::stop);
    messages = logic.read(tcp_reg::kMessages);
  }
  messages_ += messages;
  --clients_to_tell_;
  watch(host);
}

void TcpBench::measure_bandwidth(software::Host& host) {
  const TcpLogic logic(host);
  row_ = {.size_B = plan_.sizes_B[round_]};
  analysis::LimitFinder limit;
  limit.start(host.machine.scope);
  if (term.is_set()) {
    term.sleep_to_end(host.cpu);
  }
  logic.until([&] {
    const std::uint64_t come_B = logic.read(tcp_reg::kReceived) - received_B_;
    return clients_to_tell_ == 0 && come_B >= messages_ * row_.size_B;
  });
  row_.iterations = messages_;
  received_B_ += row_.iterations * row_.size_B;
  const sim::Time last_at = logic.time(tcp_reg::kLastAt);
  limit.end(host.machine.scope, limit.started_at() + (last_at - sent_at_), {}, plan_.pairs);
  row_.bottleneck = limit.result().or_else({sim::Lever::messages, sim::lower("link.delay", "nic.tcp.min_timeout")});
  row_.rates.emplace().add(row_.iterations, row_.iterations * row_.size_B, last_at - sent_at_);
  is_measured_ = true;
}

void TcpBench::measure_round_trips(software::Host& host) {
  const TcpLogic logic(host);
  row_ = {.size_B = plan_.sizes_B[round_], .iterations = plan_.iterations};
  std::vector<sim::Time> samples;
  analysis::LimitFinder limit;
  limit.start(host.machine.scope);
  while (samples.size() < plan_.iterations) {
    logic.command(tcp_reg::Command::send);
    logic.until(tcp_reg::kReceived, received_B_ += row_.size_B);
    const sim::Time sent_at = logic.time(tcp_reg::kSentAt);
    samples.push_back(logic.time(tcp_reg::kLastAt) - sent_at);
  }
  limit.end(host.machine.scope, std::accumulate(samples.begin(), samples.end(), limit.started_at()), {}, plan_.pairs);
  std::ranges::sort(samples);
  row_.times = report::Times::of(samples, 1);
  row_.bottleneck =
      limit.result().or_else(sim::lower("link.delay", "nic.tcp.stack_cycles", "nic.tcp.handshake_cycles"));
  is_measured_ = true;
}

void TcpBench::flush(software::Host& host) {
  if (takes_part(host.node) && round_ + 1 == sizes()) {
    const TcpLogic logic(host);
    logic.command(tcp_reg::Command::close);
    logic.until(tcp_reg::kClosed, connections_of(host.node));
  }
}

}  // namespace nicsim::tcp
