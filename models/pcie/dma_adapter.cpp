#include "models/pcie/dma_adapter.h"

#include <fmt/format.h>

namespace nicsim::pcie {

using ports::HostOperation;
using sim::Time;

DmaAdapter::Engine::Engine(const sim::Scope& core, std::string_view name, const Datapath& datapath, sim::Load& window,
                           std::int64_t room, std::function<void()> run)
    : process(core.calendar(), std::move(run)),
      path(core.rate(name), datapath.clock, datapath.width_B),
      credits(window, room) {}

DmaAdapter::DmaAdapter(const sc_core::sc_module_name& name, const sim::Scope& core, const sim::Scope& bus,
                       const Config& config, const DmaConfig& dma, const Datapath& datapath, sim::AddressRange bar)
    : sc_module(name),
      host("host", [this](Time at, ports::HostRequest& request) { on_request(at, request); }),
      port(bus, config,
           {.received = [this](TlpTrain& train) { on_received(train); },
            .sent = [this](const TlpTrain& train) { on_sent(train); },
            .lead = datapath.clock.time_of(dma.tx_cycles),
            .sources = 3}),
      completer(bus, config, port, datapath.clock.time_of(dma.tx_cycles), bar.base),
      buffers_(core.buffers()),
      clock_(datapath.clock),
      rx_cycles_(dma.rx_cycles),
      tx_latency_(clock_.time_of(dma.tx_cycles)),
      max_payload_B_(config.max_payload_B),
      max_read_request_B_(config.max_read_request_B),
      writer_(core, "dma.write_path", datapath, core.window("dma.write_buffer", sim::WindowDepth::tags),
              dma.write_buffer_B, [this] { run_writes(); }),
      reader_(core, "dma.read_path", datapath, bus.window("tags", sim::WindowDepth::tags), config.tags,
              [this] { run_reads(); }),
      // Each read in flight holds a tag, but for the one that waits for its first.
      reads_(config.tags + 1) {
  for (std::size_t slot = 0; slot < reads_.size(); ++slot) {
    free_reads_.push_back(static_cast<std::uint16_t>(slot));
  }
  bus.on_stall([this](sim::Simulation::Lines& lines) {
    if (free_reads_.size() < reads_.size()) {
      lines.push_back(fmt::format("{} reads hold tags and wait for completions", reads_.size() - free_reads_.size()));
    }
  });
}

void DmaAdapter::on_request(Time at, ports::HostRequest& request) {
  sim::ensure(!request.address.is_virtual && !request.data.empty() &&
                  (request.operation >= HostOperation::fetch_add ||
                   (request.address.value % sim::kPage_B) + request.data.size() <= sim::kPage_B),
              "a host request is untranslated, empty or across a page edge");
  const bool is_ordered = request.ordering == ports::Ordering::behind_writes;
  (is_ordered ? writer_ : reader_).jobs.post(clock_.edge_after(at, {1}), {std::move(request)});
}

/// Times up to `count` TLPs. Buffer space and tags come back in order of time, so a TLP's time is final
/// as soon as it is known.
void DmaAdapter::Engine::schedule(Time ready, std::uint32_t count, std::int64_t cost, sim::Cycles cycles,
                                  sim::Timetable& times) {
  while (times.size() < count) {
    const Time wanted = std::max(ready, path.free_at());
    if (times.empty() && process.takes_shortcuts() && credits.available_at(cost * count, wanted) == wanted) {
      credits.take(cost * count, wanted, wanted);
      times.push_back(wanted, count);
      path.occupy_each(times.open().first, {}, cycles);
      return;
    }
    const Time at = credits.available_at(cost, wanted);
    if (!process.may_commit(at)) {
      return;
    }
    credits.take(cost, at, wanted);
    times.push_back(path.occupy(at, cycles).end);
  }
}

/// Sends as much of the engine's job as it can, in TLPs of up to `limit_B`. True once that is all of it.
bool DmaAdapter::issue(Engine& engine, sim::Timed<DmaJob>& timed, std::uint32_t limit_B, TlpKind kind) {
  const ports::HostRequest& request = timed.value.request;
  std::uint32_t& issued_B = timed.value.issued_B;
  const bool is_write = kind == TlpKind::write;
  while (issued_B < request.data.size()) {
    // The limit is on whole double words.
    const sim::BusAddress address{request.address.value + issued_B};
    const auto left_B = static_cast<std::uint32_t>(request.data.size()) - issued_B;
    const std::uint32_t length_B = std::min(left_B, limit_B - static_cast<std::uint32_t>(address.value % 4));
    const std::uint32_t alike = length_B == limit_B ? left_B / length_B : 1;
    const std::int64_t cost = is_write ? length_B : 1;
    const sim::Cycles cycles = is_write ? engine.path.beats(length_B) : sim::Cycles{1};

    sim::Timetable times(buffers_);
    engine.schedule(timed.at, alike, cost, cycles, times);
    times.delay(tx_latency_);
    const std::uint32_t count = times.size();
    if (count == 0) {
      return false;
    }
    const std::uint16_t operand_dw = kind == TlpKind::compare_swap ? 4 : kind == TlpKind::fetch_add ? 2 : 0;
    port.send({.times = std::move(times),
               .address = address,
               .data = &request.data[issued_B],
               .owner = request.owner,
               .trace = request.trace,
               .length_B = static_cast<std::uint16_t>(length_B),
               .payload_dw = is_write ? double_words(address, length_B) : operand_dw,
               .tag = timed.value.read_slot,
               .kind = kind,
               .requester = DeviceId::nic,
               .last_every = static_cast<std::uint8_t>(count * length_B == left_B ? count : 0),
               .source = is_write ? kWriteSource : kReadSource});
    issued_B += count * length_B;
  }
  return true;
}

void DmaAdapter::run_writes() {
  for (auto& job = writer_.current; job || writer_.jobs.ready(); job.reset()) {
    if (!job) {
      job = writer_.jobs.pop_timed();
    }
    if (!ports::is_posted(job->value.request.operation)) {
      reader_.jobs.post(clock_.edge_after(std::max(job->at, writer_.path.free_at()), {1}), std::move(job->value));
    } else if (issue(writer_, *job, max_payload_B_, TlpKind::write)) {
      unsent_writes_.push(ports::reply_to(job->value.request));
    } else {
      return;
    }
  }
}

void DmaAdapter::run_reads() {
  for (auto& job = reader_.current; job || reader_.jobs.ready(); job.reset()) {
    if (!job) {
      job = reader_.jobs.pop_timed();
      ports::HostRequest& request = job->value.request;
      request.data = request.operation == HostOperation::read ? request.data : request.data.first(sim::Atomic::kWord_B);
      job->value.read_slot = free_reads_.back();
      free_reads_.pop_back();
      reads_[job->value.read_slot] = {ports::reply_to(request), static_cast<std::uint32_t>(request.data.size())};
    }
    const HostOperation operation = job->value.request.operation;
    const TlpKind kind = operation == HostOperation::read        ? TlpKind::read
                         : operation == HostOperation::fetch_add ? TlpKind::fetch_add
                                                                 : TlpKind::compare_swap;
    if (!issue(reader_, *job, max_read_request_B_, kind)) {
      return;
    }
  }
}

void DmaAdapter::Engine::give(std::int64_t amount, Time at) {
  credits.give(amount, at);
  if (current) {
    process.wake_at(at);
  }
}

void DmaAdapter::on_received(TlpTrain& train) {
  if (train.kind != TlpKind::completion) {
    train.times.delay(clock_.time_of(rx_cycles_));
    completer.accept(std::move(train));
    return;
  }
  Time done{};
  train.for_each_last([&](Time at) { reader_.give(1, done = clock_.edge_after(at, rx_cycles_)); });
  Read& read = reads_[train.tag];
  read.missing_B -= train.total_B();
  if (train.is_refused) {
    read.reply.status = ports::HostStatus::bus_error;
  }
  if (read.missing_B == 0) {
    host.reply(done, read.reply);
    free_reads_.push_back(train.tag);
  }
}

void DmaAdapter::on_sent(const TlpTrain& train) {
  if (train.source == Completer::kSource) {
    port.release_requests(train);
  } else if (train.source == kWriteSource) {
    for (std::uint32_t i = 0; i < train.times.size(); ++i) {
      writer_.give(train.length_B, train.times[i]);
    }
    train.for_each_last([this](Time at) { host.reply(clock_.edge_after(at, {1}), unsent_writes_.pop()); });
  }
}

}  // namespace nicsim::pcie
