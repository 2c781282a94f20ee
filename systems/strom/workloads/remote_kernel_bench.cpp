#include "systems/strom/workloads/remote_kernel_bench.h"

namespace nicsim::strom {
namespace {

/// Each call has a place of its own on both nodes, as a return does not say that node1's memory has the output yet.
class RemoteKernelBench final : public Bench {
 public:
  RemoteKernelBench(Plan its_plan, slot::KernelCalls calls, bool is_on_sender, std::uint32_t depth)
      : Bench(std::move(its_plan)), calls_(std::move(calls)), kernel_node_(is_on_sender ? 0 : 1), depth_(depth) {}

  void set_up(software::Host& host) override {
    calls_.open_saved_file();
    const End& end = open(host, plan.iterations * calls_.place_B());
    for (std::uint64_t call = 0; call < plan.iterations; ++call) {
      end.buffer->write(call * calls_.place_B(), calls_.bytes_for(host.machine.seed, call));
    }
    if (host.node == 0 && kernel_node_ == 0) {
      driver_.emplace(host.device.driver(), *plan.slot);
    }
  }

  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    if (host.node == 0) {
      threads.emplace_back([this, &host] { measure(host); });
    }
  }

  void check(software::Host& host) override {
    std::vector<std::uint8_t> landed(calls_.place_B());
    for (std::uint64_t call = 0; host.node == 1 && call < calls_made; ++call) {
      // The kernel's own DMA stays on its node, and its output goes to node1.
      const std::uint64_t offset_B = call * calls_.place_B();
      ends.at(kernel_node_).buffer->read(offset_B, landed);
      ends[1].buffer->read(offset_B + calls_.output_offset_B(),
                           std::span(landed).subspan(calls_.output_offset_B(), returns_.at(call).output_B));
      calls_.check(host.machine.seed, call, place_of(kernel_node_, call), returns_.at(call), landed);
    }
  }

  void report(software::Host& host, std::vector<report::Row>& rows) override {
    calls_.report(host);
    rows.push_back(row);
  }

 private:
  [[nodiscard]] proto::Segment place_of(unsigned node, std::uint64_t call) const {
    return ends.at(node).region.segment(call * calls_.place_B(), 0);
  }

  void post(std::uint64_t call) {
    const slot::Arguments arguments = calls_.arguments_for(place_of(kernel_node_, call));
    const proto::Segment input = calls_.input_in(place_of(0, call));
    const proto::Segment room = calls_.room_in(place_of(1, call));
    if (driver_) {
      driver_->post({arguments, software::KernelDriver::memory_of(input), software::KernelDriver::memory_of(room),
                     number(ends[0].qp->number())});
    } else {
      client->post({*plan.slot, arguments, calls_.has_streams() ? std::optional(input) : std::nullopt, room});
    }
  }

  void finish(std::uint64_t call) {
    returns_.push_back(driver_ ? driver_->wait() : client->wait());
    slot::KernelCalls::require_success(call, static_cast<slot::Status>(returns_.back().status));
  }

  void measure(const software::Host& host) {
    least_call_time = driver_ ? sim::Time{} : line_time;
    limit.start(host.machine.scope);
    row = calls_.measure(
        host.cpu, [&](std::uint64_t call) { return is_made(call, host.cpu.now()); }, depth_,
        [this](std::uint64_t call) { post(call); }, [this](std::uint64_t call) { finish(call); });
    limit.end(host.machine.scope, host.cpu.now());
    find_bottleneck();
  }

  slot::KernelCalls calls_;
  unsigned kernel_node_;
  std::uint32_t depth_;
  std::optional<software::KernelDriver> driver_;
  std::vector<slot::KernelCalls::Return> returns_;
};

}  // namespace

std::unique_ptr<workloads::Workload> make_remote_kernel_bench(Plan plan, slot::KernelCalls calls, bool is_on_sender,
                                                              std::uint32_t depth) {
  return std::make_unique<RemoteKernelBench>(std::move(plan), std::move(calls), is_on_sender, depth);
}

}  // namespace nicsim::strom
