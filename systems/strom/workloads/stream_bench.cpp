#include "systems/strom/workloads/stream_bench.h"

#include <fmt/format.h>

#include "sim/random.h"
#include "software/driver/kernel_driver.h"

namespace nicsim::strom {
namespace {

using proto::strom::kTuple_B;

proto::ConstBytes bytes_of(Tuples tuples) {
  return {reinterpret_cast<const std::uint8_t*>(tuples.data()), tuples.size_bytes()};
}

/// Each region holds room for the results, and then for the messages.
class StreamBench final : public Bench {
 public:
  StreamBench(Plan its_plan, const StreamPlan& stream) : Bench(std::move(its_plan)), stream_(stream) {}

  void set_up(software::Host& host) override {
    if (!task_) {
      draw_tuples(host.machine.seed);
    }
    const End& end = open(host, offset_of(plan.iterations),
                          host.node == 1 && is_on_receiving_core() ? static_cast<std::uint32_t>(plan.iterations) : 1);
    if (host.node == 0) {
      end.buffer->write(offset_of(0), bytes_of(tuples_));
    }
    if (host.node == 0 && stream_.is_on_sender && plan.slot) {
      driver_.emplace(host.device.driver(), *plan.slot);
    }
  }

  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    if (host.node == 0) {
      threads.emplace_back([this, &host] { send(host); });
    } else if (is_on_receiving_core()) {
      for (std::uint64_t call = 0; call < plan.iterations; ++call) {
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
    for (std::uint64_t call = 0; call < calls_made; ++call) {
      const StreamTask::Result result = task_->compute(call, message(call), [&](std::uint64_t offset_B, Tuples tuples) {
        std::ranges::copy(bytes_of(tuples), std::span(expected).subspan(offset_B).begin());
      });
      if (const StreamTask::Result& found = results_.at(call);
          found.value != result.value || found.output_B != result.output_B) {
        throw sim::RunError(fmt::format("wrong data: call {} returned {} and gave {} B, and not {} and {} B", call,
                                        found.value, found.output_B, result.value, result.output_B));
      }
    }
    std::vector<std::uint8_t> landed(expected.size());
    ends[1].buffer->read(0, landed);
    if (landed != expected) {
      throw sim::RunError(fmt::format("wrong data: the results on node1 differ from the host's at byte {}",
                                      std::ranges::mismatch(landed, expected).in1 - landed.begin()));
    }
  }

 private:
  [[nodiscard]] bool is_on_receiving_core() const { return !plan.slot && !stream_.is_on_sender; }
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t call) const {
    return sim::round_up<std::uint64_t>(task_->results_B(), sim::kPage_B) + (call * plan.size_B);
  }
  [[nodiscard]] Tuples message(std::uint64_t call) const {
    return Tuples(tuples_).subspan(call * plan.size_B / kTuple_B, plan.size_B / kTuple_B);
  }

  /// From as many numbers as there are tuples, so that some come twice.
  void draw_tuples(std::uint64_t seed) {
    sim::Random random(seed);
    const std::uint64_t salt = random.next();
    tuples_.resize(plan.iterations * plan.size_B / kTuple_B);
    std::vector<bool> is_drawn(tuples_.size());
    distinct_.resize(plan.iterations);
    for (std::uint64_t place = 0, distinct = 0; place < tuples_.size(); ++place) {
      const std::uint64_t drawn = random.below(tuples_.size());
      distinct += is_drawn[drawn] ? 0U : 1U;
      distinct_[place * kTuple_B / plan.size_B] = distinct;
      is_drawn[drawn] = true;
      tuples_[place] = sim::scramble(salt + drawn);
    }
    task_.emplace(stream_.kind, tuples_, plan.size_B, stream_.partitions);
  }

  void post_call(std::uint64_t call) {
    const proto::Segment input = ends[0].region.segment(offset_of(call), plan.size_B);
    const sim::AddressRange room = task_->output_of(call);
    const proto::Segment output = ends[1].region.segment(room.base, static_cast<std::uint32_t>(room.size_B));
    const proto::QpNumber qp = driver_ ? ends[0].qp->number() : proto::QpNumber{};
    const proto::strom::Words arguments = task_->arguments_of(call, ends[1].region.segment(0, 0), qp);
    if (driver_) {
      driver_->post(
          {arguments, software::KernelDriver::memory_of(input), software::KernelDriver::memory_of(output), number(qp)});
    } else {
      client->post({*plan.slot, arguments, input, output});
    }
  }

  bool has_call(const software::Host& host, std::uint64_t call) {
    const bool is_so = is_made(call, host.cpu.now());
    task_->end_after(calls_made);
    return is_so;
  }

  void call_kernel(const software::Host& host) {
    for (std::uint64_t posted = 0; results_.size() < calls_made;) {
      for (; posted - results_.size() < stream_.depth && has_call(host, posted); ++posted) {
        post_call(posted);
      }
      const RpcClient::Return found = driver_ ? driver_->wait() : client->wait();
      require_success(results_.size(), found);
      results_.push_back({found.value, found.output_B});
    }
  }

  void await_writes(std::uint32_t most_open) {
    for (; writes_open_ > most_open; --writes_open_) {
      ends[0].cq->wait_for_success();
    }
  }

  void write(verbs::Operation operation, std::uint64_t offset_B, std::size_t length_B) {
    await_writes(stream_.depth - 1);
    ends[0].qp->post_send({.operation = operation,
                           .segments = {ends[0].region.segment(offset_B, static_cast<std::uint32_t>(length_B))},
                           .remote_address = ends[1].region.address + offset_B,
                           .remote_key = ends[1].region.key});
    ++writes_open_;
  }

  /// Works on the message as it lies in this node's memory.
  void work_on_core(software::Host& host, std::uint64_t call) {
    const software::Buffer& buffer = *ends.at(host.node).buffer;
    std::vector<std::uint64_t> tuples(plan.size_B / kTuple_B);
    buffer.read(offset_of(call), {reinterpret_cast<std::uint8_t*>(tuples.data()), plan.size_B});
    host.cpu.work(host_time(plan.size_B), sim::Activity::completion);
    results_.push_back(task_->compute(call, tuples, [&](std::uint64_t offset_B, Tuples part) {
      buffer.write(offset_B, bytes_of(part));
      if (host.node == 0) {
        write(verbs::Operation::write, offset_B, part.size_bytes());
      }
    }));
  }

  void send(software::Host& host) {
    const bool sends_half = stream_.is_on_sender && stream_.kind == StreamKind::filter;
    least_call_time = std::max(line_time / (sends_half ? 2 : 1), plan.slot ? sim::Time{} : host_time(plan.size_B));
    limit.start(host.machine.scope);
    if (plan.slot) {
      call_kernel(host);
    }
    for (std::uint64_t call = 0; !plan.slot && has_call(host, call); ++call) {
      if (stream_.is_on_sender) {
        work_on_core(host, call);
      } else {
        write(verbs::Operation::write_with_immediate, offset_of(call), plan.size_B);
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
    limit.end(host.machine.scope, host.cpu.now());
    row = {.size_B = plan.size_B, .iterations = calls_made};
    row.rates.emplace().add(calls_made, calls_made * plan.size_B, host.cpu.now() - limit.started_at());
    find_bottleneck();
    if (stream_.kind == StreamKind::hyperloglog) {
      const auto estimate = static_cast<double>(results_.back().value);
      const auto distinct = static_cast<double>(distinct_[calls_made - 1]);
      row.ratios = {{"distinct", distinct}, {"estimate", estimate}, {"error_percent", 100 * (estimate / distinct - 1)}};
    }
  }

  StreamPlan stream_;
  std::vector<std::uint64_t> tuples_;
  /// By message: the distinct tuples up to its end.
  std::vector<std::uint64_t> distinct_;
  std::optional<StreamTask> task_;
  std::optional<software::KernelDriver> driver_;
  std::uint32_t writes_open_ = 0;
  std::vector<StreamTask::Result> results_;
};

}  // namespace

std::unique_ptr<workloads::Workload> make_stream_bench(Plan plan, const StreamPlan& stream) {
  return std::make_unique<StreamBench>(std::move(plan), stream);
}

}  // namespace nicsim::strom
