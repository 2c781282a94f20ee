#include "models/slot/offload.h"
#include "systems/strom/workloads/bench.h"
#include "systems/strom/workloads/kinds.h"

namespace nicsim::strom {
namespace {

/// Calls any kernel on node1 by RPC, or has one on node0 send its output to node1.
/// Each call has a place of its own on both nodes, as a return does not say that node1's memory has the output yet.
class RemoteKernelBench final : public Bench {
 public:
  explicit RemoteKernelBench(Order& order)
      : Bench(order, slot::kernel_of(order.line).name, order.choice<bool>(kSide) ? 0 : 1), calls_(order) {
    size_B = calls_.size_B;
    refuse_if(order.facts.find<slot::SlotsConfig>(kernel_node)->kernels[*kernel_slot].name != calls_.kernel.name,
              "node{} has no slot with {}; leave out nic.kernels", kernel_node, *order.line.operand);
    refuse_if(kernel_node == 0 && !calls_.has_streams(), "{} has no stream to send; leave out --side",
              *order.line.operand);
    read_depth(order, 2 * kMostStromData_B / calls_.place_B());
    refuse_if(calls_.place_B() * iterations > 2 * kMostStromData_B,
              "the inputs and outputs may take {} in all; lower -s{}", size_text(2 * kMostStromData_B),
              iterations > 1 ? ", --room or -n" : " or --room");
  }

  void set_up(software::Host& host) override {
    calls_.open_saved_file();
    const End& end = open(host, iterations * calls_.place_B());
    for (std::uint64_t call = 0; call < iterations; ++call) {
      end.buffer->write(call * calls_.place_B(), calls_.bytes_for(host.machine.seed, call));
    }
  }

  void check(software::Host& host) override {
    std::vector<std::uint8_t> landed(calls_.place_B());
    for (std::uint64_t call = 0; host.node == 1 && call < calls_made; ++call) {
      // The kernel's own DMA stays on its node, and its output goes to node1.
      const std::uint64_t offset_B = call * calls_.place_B();
      ends.at(kernel_node).buffer->read(offset_B, landed);
      ends[1].buffer->read(offset_B + calls_.output_offset_B(),
                           std::span(landed).subspan(calls_.output_offset_B(), returns_.at(call).output_B));
      calls_.check(host.machine.seed, call, place_of(kernel_node, call), returns_.at(call), landed);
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

  void post_call(std::uint64_t call) {
    const std::optional input = calls_.input_in(place_of(0, call));
    post(calls_.arguments_for(place_of(kernel_node, call)), calls_.has_streams() ? input : std::nullopt,
         calls_.room_in(place_of(1, call)));
  }

  void finish(std::uint64_t call) {
    slot::KernelCalls::require_success(call, static_cast<slot::Status>(returns_.emplace_back(wait()).status));
  }

  void measure(software::Host& host) override {
    least_call_time = driver ? sim::Time{} : line_time;
    limit.start(host.machine.scope);
    row = calls_.measure(
        host.cpu, [&](std::uint64_t call) { return is_made(call, host.cpu.now()); }, depth,
        [this](std::uint64_t call) { post_call(call); }, [this](std::uint64_t call) { finish(call); });
    find_bottleneck(host);
  }

  slot::KernelCalls calls_;
  std::vector<slot::KernelCalls::Return> returns_;
};

}  // namespace

workloads::Kind remote_kernel_kind() {
  return {.name = "strom_kernel",
          .description = "strom_kernel KERNEL: calls a shipped kernel, or your own, between node0 and node1",
          .options = {option::kSize, kCalls, option::kDuration, kOpenCalls, kSide, option::kMtu, option::kTimeout,
                      option::kAlwaysVerified, slot::option::kArguments, slot::option::kInput, slot::option::kRoom,
                      slot::option::kSave},
          .make = workloads::construct<RemoteKernelBench>,
          .operand = {"KERNEL", "write strom_kernel KERNEL"},
          .needs = [](const workloads::RunLine& line) { return needs_for(slot::kernel_of(line).name); },
          .shows_console = true};
}

}  // namespace nicsim::strom
