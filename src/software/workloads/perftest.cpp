#include "software/workloads/perftest.h"

#include <algorithm>

#include "software/workloads/latency_samples.h"

namespace nicsim::workloads {
namespace {

using sim::Time;

/// Keeps every send queue full, or with --random-qp keeps a number of messages in flight on random QPs.
class Poster {
 public:
  explicit Poster(Side& side) : side_(side), options_(side.options), random_(side.host.machine.seed, side.identity) {}

  void start() {
    for (std::uint32_t qp = 0; qp < options_.qps; ++qp) {
      if (options_.random_depth > 0) {
        open_.push_back(qp);
      } else {
        fill(qp);
      }
    }
    post_at_random();
  }

  [[nodiscard]] bool has_more() const { return posted_ < side_.iterations() * options_.qps; }

  /// `count` more of the QP's messages are complete.
  void on_completion(std::uint32_t qp, std::uint64_t count) {
    if (options_.random_depth == 0) {
      fill(qp);
      return;
    }
    in_flight_ -= count;
    post_at_random();
  }

 private:
  /// Returns how many it posted.
  std::uint32_t post_list(std::uint32_t qp) {
    const Side::Progress& progress = side_.progress(qp);
    const auto count =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(options_.post_list, side_.iterations() - progress.posted));
    if (count == 0 || progress.posted + count - progress.completed > options_.tx_depth) {
      return 0;
    }
    side_.post(qp, count);
    posted_ += count;
    return count;
  }

  void fill(std::uint32_t qp) {
    while (post_list(qp) > 0) {
    }
  }

  void post_at_random() {
    while (!open_.empty() && in_flight_ + options_.post_list <= options_.random_depth) {
      std::uint32_t& qp = open_[random_.below(open_.size())];
      in_flight_ += post_list(qp);
      if (side_.progress(qp).posted == side_.iterations()) {
        qp = open_.back();
        open_.pop_back();
      }
    }
  }

  Side& side_;
  const Options& options_;
  sim::Random random_;
  std::vector<std::uint32_t> open_;  // the QPs that have messages left
  std::uint64_t in_flight_ = 0;
  std::uint64_t posted_ = 0;
};

/// Returns the time of the last send completion.
Time run_bandwidth(Side& side, bool initiates, bool receives) {
  const Options& options = side.options;
  Poster poster(side);
  Time end{};
  if (initiates) {
    poster.start();
  }
  for (std::uint32_t unfinished = options.qps * ((initiates ? 1U : 0U) + (receives ? 1U : 0U)); unfinished > 0;) {
    const Time idle_since = side.host.cpu.now() + side.host.machine.costs.poll;
    const proto::Completion completion = side.send_cq.wait_for_success();
    const Time seen = side.host.cpu.now();
    side.full_queues.time += initiates && poster.has_more() ? seen - idle_since : Time{};
    const std::uint64_t completed_before = side.progress(side.index_of(completion.qp)).completed;
    const std::uint32_t qp = side.handle(completion);
    unfinished -= completion.id + 1 == side.iterations() ? 1 : 0;
    if (!proto::is_receive(completion.operation)) {
      end = seen;
      poster.on_completion(qp, side.progress(qp).completed - completed_before);
    }
  }
  return end;
}

void send_one(Side& side) {
  side.post(0, 1);
  side.handle(side.send_cq.wait_for_success());
}

void receive_one(Side& side, Verb verb) {
  if (verb == Verb::write) {
    side.wait_for_write();
  } else if (verb == Verb::send) {
    side.handle(side.receive_cq.wait_for_success());
  }
}

}  // namespace

void Perftest::for_each_side(const software::Host& host, const std::function<void(Side&, unsigned)>& visit) {
  for (const unsigned role : {kClient, kServer}) {
    for (std::size_t place = 0; place < sides_.at(role).size(); ++place) {
      if (node_of(place, role) == host.node) {
        visit(*sides_.at(role)[place], role);
      }
    }
  }
}

void Perftest::time_round_trips(Side& side) {
  software::Cpu& cpu = side.host.cpu;
  LatencySamples samples(side.host.machine.scope.simulation().spans,
                         {side.subject(), sides_[kServer].front()->subject()});
  for (std::uint64_t i = 0; i < side.iterations(); ++i) {
    const Time begin = cpu.now();
    send_one(side);
    receive_one(side, options_.workload.verb);
    samples.add({begin, cpu.now()});
  }
  ended_.front()[kClient] = cpu.now();
  cpu.sleep(std::chrono::microseconds(10));  // for the spans of what is still on its way
  latencies_ = samples.summarise(options_.sizes_B[round_.index], is_two_way() ? 2 : 1);
}

void Perftest::run_side(Side& side, unsigned role) {
  limit_.start(side.host.machine.scope);
  side.host.cpu.set_subject(side.subject());
  if (!options_.workload.measures_latency) {
    const Time end = run_bandwidth(side, initiates(role), receives(role));
    Time& ended = ended_[place_of(side) / options_.threads].at(role);
    ended = std::max(ended, end);
  } else if (role == kClient) {
    time_round_trips(side);
  } else {
    for (std::uint64_t i = 0; i < side.iterations(); ++i) {
      receive_one(side, options_.workload.verb);
      send_one(side);
    }
  }
  if (--threads_running_ == 0 && !round_.is_alone) {
    find_limit(side.host);
  }
}

Time Perftest::last_end(unsigned role) const {
  return std::ranges::max(ended_, {}, [&](const auto& ends) { return ends.at(role); }).at(role);
}

void Perftest::find_limit(const software::Host& host) {
  std::vector<const sim::Load*> queues;
  for (const auto& sides : sides_) {
    for (const std::unique_ptr<Side>& side : sides) {
      queues.push_back(&side->full_queues);
    }
  }
  std::vector<sim::NodePair> ways;
  for (const auto& [client, server] : options_.pairs) {
    if (is_two_way() || !proto::fetches(options_.operation)) {
      ways.push_back({client, server});
    }
    if (is_two_way() || proto::fetches(options_.operation)) {
      ways.push_back({server, client});
    }
  }
  limit_.end(host.machine.scope, std::max(last_end(kClient), last_end(kServer)), queues, ways);
}

void Perftest::set_up(software::Host& host) {
  for (const unsigned role : {kClient, kServer}) {
    for (std::uint32_t place = 0; place < sides_.at(role).size(); ++place) {
      if (node_of(place, role) == host.node) {
        sides_.at(role)[place] = std::make_unique<Side>(host, options_.share_of(place % options_.threads),
                                                        first_identity_ + (2 * place) + role);
      }
    }
  }
}

void Perftest::connect(software::Host& host) {
  for_each_side(host, [&](Side& side, unsigned role) { side.connect(*sides_.at(1 - role)[place_of(side)]); });
}

void Perftest::begin(software::Host& host, const Round& round, Threads& threads) {
  if (host.node == 0) {
    round_ = round;
    limit_.result();
  }
  for_each_side(host, [&](Side& side, unsigned role) {
    side.begin(options_.sizes_B[round.index], round.is_warm_up, initiates(role), receives(role));
    if (initiates(role) || receives(role)) {
      ++threads_running_;
      threads.emplace_back([this, &side, role] { run_side(side, role); });
    }
  });
}

void Perftest::flush(software::Host& host) {
  for_each_side(host, [](Side& side, unsigned /*role*/) { side.flush(); });
}

void Perftest::check(software::Host& host) {
  for_each_side(host, [&](Side& side, unsigned role) {
    const Time last_landing = side.finish();
    // Without ACKs, a completion says only that the message has left.
    Time& ended = ended_[place_of(side) / options_.threads].at(role);
    ended = std::max(ended, options_.service != proto::Service::rc ? last_landing : Time{});
  });
}

std::optional<Workload::Unfinished> Perftest::unfinished() const {
  if (options_.workload.measures_latency || round_.is_warm_up || limit_.started_at() == sim::kNever) {
    return std::nullopt;
  }
  std::uint64_t landed_B = 0;
  Time last_landing{};
  std::string problem;
  for (const auto& sides : sides_) {
    for (const std::unique_ptr<Side>& side : sides) {
      if (const DataCheck* check = side->check()) {
        landed_B += check->landed_B();
        last_landing = std::max(last_landing, check->last_landing());
        problem = problem.empty() ? check->problem() : problem;
      }
    }
  }
  const std::uint64_t size_B = options_.sizes_B[round_.index];
  if (size_B == 0 || landed_B == 0) {
    return std::nullopt;
  }
  const double messages = static_cast<double>(landed_B) / static_cast<double>(size_B);
  const double elapsed_ns = sim::to_ns(last_landing - limit_.started_at());
  const unsigned directions = is_two_way() ? 2 : 1;
  return Unfinished{
      {.size_B = size_B,
       .iterations = landed_B / size_B / directions,
       .rates = report::Rates{8 * static_cast<double>(landed_B) / elapsed_ns, 1000 * messages / elapsed_ns}},
      messages / static_cast<double>(options_.iterations * options_.qps * ended_.size() * directions),
      std::move(problem)};
}

void Perftest::report(software::Host& host, std::vector<report::Row>& rows) {
  if (round_.is_alone) {
    find_limit(host);
  }
  const Time start = limit_.started_at();
  sim::Bottleneck limit = limit_.result();
  if (options_.workload.measures_latency) {
    sim::Bottleneck& stage = rows.emplace_back(latencies_).bottleneck;
    stage.busy = std::move(limit.busy);
    stage.stalled = std::move(limit.stalled);
    return;
  }
  report::Row& row = rows.emplace_back(report::Row{.size_B = options_.sizes_B[round_.index],
                                                   .iterations = options_.iterations * options_.qps * ended_.size(),
                                                   .rates = report::Rates{},
                                                   .bottleneck = std::move(limit)});
  for (unsigned role = 0; role < (is_two_way() ? 2 : 1); ++role) {
    row.rates->add(row.iterations, row.iterations * row.size_B, last_end(role) - start);
  }
  if (options_.workload.shape != Shape::pair) {
    // Each pair has moved the same, so its rate is as the inverse of its time.
    std::vector<double> rates;
    std::ranges::transform(ended_, std::back_inserter(rates),
                           [&](const auto& ends) { return 1 / sim::to_ns(ends[kClient] - start); });
    row.ratios = {{"fairness", report::fairness_of(rates)}};
  }
}

}  // namespace nicsim::workloads
