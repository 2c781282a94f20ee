#include <fmt/format.h>

#include "sim/fail_if.h"
#include "sim/random.h"
#include "systems/strom/workloads/bench.h"
#include "systems/strom/workloads/kinds.h"
#include "systems/strom/workloads/stream_task.h"

namespace nicsim::strom {
namespace {

using proto::strom::kTuple_B;

constexpr Option kPartitions{"partitions", Option::Type::count, "", "1|2|4|8|16|32|64|128|256|512|1024",
                             "Partitions to make (1024; 32 with --side send)"};

proto::ConstBytes bytes_of(Tuples tuples) {
  return {reinterpret_cast<const std::uint8_t*>(tuples.data()), tuples.size_bytes()};
}

/// node0 sends tuples to node1, and a kernel or a core works on them on the way.
/// Each region holds room for the results, and then for the messages.
class StreamBench final : public Bench {
 public:
  StreamBench(Order& order, const std::string& kernel, StreamKind kind)
      : Bench(order, kernel, order.choice<bool>(kSide) ? 0 : 1), kind_(kind) {
    refuse_if(size_B == 0 || size_B % kTuple_B != 0, "a message holds tuples of 8 B; make -s a multiple of 8");
    read_depth(order, kMostStromData_B / size_B);
    refuse_if(size_B * iterations > kMostStromData_B, "the messages may take {} in all; lower -s{}",
              size_text(kMostStromData_B), iterations > 1 ? " or -n" : "");
    if (kind == StreamKind::shuffle) {
      partitions_ = order.number<std::uint32_t>(kPartitions, is_on_sender() ? 32 : 1024);
    }
  }

  void set_up(software::Host& host) override {
    if (!task_) {
      draw_tuples(host.machine.seed);
    }
    const End& end = open(host, offset_of(iterations),
                          host.node == 1 && is_on_receiving_core() ? static_cast<std::uint32_t>(iterations) : 1);
    if (host.node == 0) {
      end.buffer->write(offset_of(0), bytes_of(tuples_));
    }
  }

  void begin(software::Host& host, const Round& round, Threads& threads) override {
    Bench::begin(host, round, threads);
    if (host.node == 1 && is_on_receiving_core()) {
      for (std::uint64_t call = 0; call < iterations; ++call) {
        ends[1].qp->post_receive({call});
      }
      threads.emplace_back([this, &host] { receive(host); });
    }
  }

  void check(software::Host& host) override {
    if (host.node != 1) {
      return;
    }
    std::vector<std::uint8_t> expected(task_->results_B());
    const auto put = [&](std::uint64_t offset_B, Tuples tuples) {
      std::ranges::copy(bytes_of(tuples), std::span(expected).subspan(offset_B).begin());
    };
    for (std::uint64_t call = 0; call < calls_made; ++call) {
      const StreamTask::Result result = task_->compute(call, is_last(call), message(call), put);
      const StreamTask::Result& found = results_.at(call);
      sim::fail_if(found.value != result.value || found.output_B != result.output_B,
                   "wrong data: call {} returned {} and gave {} B, and not {} and {} B", call, found.value,
                   found.output_B, result.value, result.output_B);
    }
    std::vector<std::uint8_t> landed(expected.size());
    ends[1].buffer->read(0, landed);
    if (landed != expected) {
      throw sim::RunError(fmt::format("wrong data: the results on node1 differ from the host's at byte {}",
                                      std::ranges::mismatch(landed, expected).in1 - landed.begin()));
    }
  }

 private:
  [[nodiscard]] bool is_on_sender() const { return kernel_node == 0; }
  [[nodiscard]] bool is_on_receiving_core() const { return !kernel_slot && !is_on_sender(); }
  [[nodiscard]] bool is_last(std::uint64_t call) const { return call + 1 == calls_made; }
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t call) const {
    return sim::round_up<std::uint64_t>(task_->results_B(), sim::kPage_B) + (call * size_B);
  }
  [[nodiscard]] Tuples message(std::uint64_t call) const {
    return Tuples(tuples_).subspan(call * size_B / kTuple_B, size_B / kTuple_B);
  }

  /// Draws them from as many numbers as there are tuples, so that some come twice.
  void draw_tuples(std::uint64_t seed) {
    sim::Random random(seed);
    const std::uint64_t salt = random.next();
    tuples_.resize(iterations * size_B / kTuple_B);
    std::vector<bool> is_drawn(tuples_.size());
    distinct_.resize(iterations);
    for (std::uint64_t place = 0, distinct = 0; place < tuples_.size(); ++place) {
      const std::uint64_t drawn = random.below(tuples_.size());
      distinct += is_drawn[drawn] ? 0U : 1U;
      distinct_[place * kTuple_B / size_B] = distinct;
      is_drawn[drawn] = true;
      tuples_[place] = sim::scramble(salt + drawn);
    }
    task_.emplace(kind_, tuples_, size_B, partitions_);
  }

  void post_call(std::uint64_t call) {
    const proto::Segment input = ends[0].region.segment(offset_of(call), size_B);
    const sim::AddressRange room = task_->output_of(call);
    const proto::Segment output = ends[1].region.segment(room.base, static_cast<std::uint32_t>(room.size_B));
    const proto::QpNumber qp = driver ? ends[0].qp->number() : proto::QpNumber{};
    post(task_->arguments_of(call, is_last(call), ends[1].region.segment(0, 0), qp), input, output);
  }

  void call_kernel(const software::Host& host) {
    for (std::uint64_t posted = 0; results_.size() < calls_made;) {
      for (; posted - results_.size() < depth && is_made(posted, host.cpu.now()); ++posted) {
        post_call(posted);
      }
      const RpcClient::Return found = wait_for_success(results_.size());
      results_.push_back({found.value, found.output_B});
    }
  }

  void await_writes(std::uint32_t most_open) {
    for (; writes_open_ > most_open; --writes_open_) {
      ends[0].cq->wait_for_success();
    }
  }

  void write(verbs::Operation operation, std::uint64_t offset_B, std::size_t length_B) {
    await_writes(depth - 1);
    ends[0].qp->post_send({.operation = operation,
                           .segments = {ends[0].region.segment(offset_B, static_cast<std::uint32_t>(length_B))},
                           .remote_address = ends[1].region.address + offset_B,
                           .remote_key = ends[1].region.key});
    ++writes_open_;
  }

  /// Works on the message as it lies in this node's memory.
  void work_on_core(software::Host& host, std::uint64_t call) {
    const software::Buffer& buffer = *ends.at(host.node).buffer;
    std::vector<std::uint64_t> tuples(size_B / kTuple_B);
    buffer.read(offset_of(call), {reinterpret_cast<std::uint8_t*>(tuples.data()), size_B});
    host.cpu.work(host_time(size_B), sim::Activity::completion);
    results_.push_back(task_->compute(call, is_last(call), tuples, [&](std::uint64_t offset_B, Tuples part) {
      buffer.write(offset_B, bytes_of(part));
      if (host.node == 0) {
        write(verbs::Operation::write, offset_B, part.size_bytes());
      }
    }));
  }

  void measure(software::Host& host) override {
    const bool sends_half = is_on_sender() && kind_ == StreamKind::filter;
    least_call_time = std::max(line_time / (sends_half ? 2 : 1), kernel_slot ? sim::Time{} : host_time(size_B));
    limit.start(host.machine.scope);
    if (kernel_slot) {
      call_kernel(host);
    }
    for (std::uint64_t call = 0; !kernel_slot && is_made(call, host.cpu.now()); ++call) {
      if (is_on_sender()) {
        work_on_core(host, call);
      } else {
        write(verbs::Operation::write_with_immediate, offset_of(call), size_B);
      }
    }
    await_writes(0);
    if (!is_on_receiving_core()) {
      finish(host);
    }
  }

  void receive(software::Host& host) {
    for (std::uint64_t call = 0; call < calls_made; ++call) {
      ends[1].cq->wait_for_success();
      work_on_core(host, call);
    }
    finish(host);
  }

  void finish(const software::Host& host) {
    row = {.size_B = size_B, .iterations = calls_made};
    row.rates.emplace().add(calls_made, calls_made * size_B, host.cpu.now() - limit.started_at());
    find_bottleneck(host);
    if (kind_ == StreamKind::hyperloglog) {
      const auto estimate = static_cast<double>(results_.back().value);
      const auto distinct = static_cast<double>(distinct_[calls_made - 1]);
      row.ratios = {{"distinct", distinct}, {"estimate", estimate}, {"error_percent", 100 * (estimate / distinct - 1)}};
    }
  }

  StreamKind kind_;
  std::uint32_t partitions_ = 0;
  std::vector<std::uint64_t> tuples_;
  /// For each message, the number of distinct tuples up to its end.
  std::vector<std::uint64_t> distinct_;
  std::optional<StreamTask> task_;
  std::uint32_t writes_open_ = 0;
  std::vector<StreamTask::Result> results_;
};

workloads::Kind stream_kind(const std::string& kernel, StreamKind kind, const char* description) {
  std::vector options = {option::kSize, kCalls, option::kDuration, kOpenCalls, kSide, slot::option::kHostRate};
  append(options, {kPartitions}, kind == StreamKind::shuffle);
  return strom_kind(kernel, description, options,
                    [=](Order& order) { return std::make_unique<StreamBench>(order, kernel, kind); });
}

}  // namespace

std::vector<workloads::Kind> stream_kinds() {
  using enum StreamKind;
  return {
      stream_kind("shuffle", shuffle, "Bandwidth of tuples that are partitioned on their way"),
      stream_kind("filter", filter, "Bandwidth of tuples of which half are dropped on their way"),
      stream_kind("aggregate", aggregate, "Bandwidth of tuples that are added up on their way"),
      stream_kind("hyperloglog", hyperloglog, "Bandwidth of tuples whose distinct ones are estimated on their way")};
}

}  // namespace nicsim::strom
