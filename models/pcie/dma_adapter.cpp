#include "models/pcie/dma_adapter.h"

#include <fmt/format.h>

namespace nicsim::pcie {

using ports::HostOperation;
using sim::Time;

DmaAdapter::DmaAdapter(const sc_core::sc_module_name& name, const sim::Scope& core, const sim::Scope& bus,
                       const Config& config, const DmaConfig& dma, const Datapath& datapath, sim::AddressRange bar)
    : sc_module(name),
      host("host", sim::for_each_message([this](Time at, ports::HostRequest& request) { on_request(at, request); })),
      port(bus, config,
           {sim::for_each_message([this](Time at, Tlp& tlp) { on_received(at, tlp); }),
            [this](sim::Train<Tlp> train) { on_sent(train); }, datapath.clock.time_of(dma.tx_cycles)}),
      completer(bus, config, port, {datapath.clock, dma.rx_cycles, dma.tx_cycles}, bar.base),
      clock_(datapath.clock),
      rx_cycles_(dma.rx_cycles),
      tx_latency_(clock_.time_of(dma.tx_cycles)),
      max_payload_B_(config.max_payload_B),
      max_read_request_B_(config.max_read_request_B),
      write_process_(core.calendar(), [this] { run_writes(); }),
      write_path_(core.rate("write_path"), clock_, datapath.width_B),
      write_buffer_(core.window("write_buffer", sim::WindowDepth::tags), dma.write_buffer_B),
      read_process_(core.calendar(), [this] { run_reads(); }),
      read_path_(core.rate("read_path"), clock_),
      tags_(bus.window("tags", sim::WindowDepth::tags), config.tags),
      read_of_tag_(config.tags) {
  for (std::uint16_t tag = 0; tag < config.tags; ++tag) {
    free_tags_.push(tag);
  }
  bus.on_stall([this](sim::Simulation::Lines& lines) {
    if (reads_.in_use() > 0) {
      lines.push_back(
          fmt::format("{} reads wait for completions, with {} tags free", reads_.in_use(), free_tags_.size()));
    }
  });
}

void DmaAdapter::on_request(Time at, ports::HostRequest& request) {
  sim::ensure(!request.address.is_virtual, "a virtual address reached the bus");
  const bool is_ordered = request.ordering == ports::Ordering::behind_writes;
  (is_ordered ? ordered_jobs_ : read_jobs_).post(clock_.edge_after(at, {1}), {std::move(request)});
}

Tlp DmaAdapter::next_tlp(const Job& job, std::uint32_t limit_B) {
  const ports::HostRequest& request = job.request;
  const sim::BusAddress address{request.address.value + job.issued_B};
  const auto left_B = static_cast<std::uint32_t>(request.data.size()) - job.issued_B;
  // The limit is on whole double words.
  const std::uint32_t length_B = sim::length_to_boundary(
      address.value, std::min(left_B, limit_B - static_cast<std::uint32_t>(address.value % 4)), sim::kPage_B);
  return {.address = address,
          .data = &request.data[job.issued_B],
          .owner = request.owner,
          .trace = request.trace,
          .length_B = static_cast<std::uint16_t>(length_B),
          .requester = DeviceId::nic,
          .is_last = length_B == left_B};
}

// Buffer space and tags come back in order of time, so a TLP's time is final as soon as it is known.
bool DmaAdapter::issue_write(sim::Timed<Job>& write) {
  Job& job = write.value;
  while (job.issued_B < job.request.data.size()) {
    Tlp tlp = next_tlp(job, max_payload_B_);
    const Time wanted = std::max(write.at, write_path_.free_at());
    const Time at = write_buffer_.available_at(tlp.length_B, wanted);
    if (!write_process_.may_commit(at)) {
      return false;
    }
    write_buffer_.take(tlp.length_B, at, wanted);
    job.issued_B += tlp.length_B;
    tlp.payload_dw = double_words(tlp.address, tlp.length_B);
    tlp.source = kWriteSource;
    const Time ready = write_path_.send(at, tlp.length_B).end + tx_latency_;
    port.send(ready, std::move(tlp));
  }
  unsent_writes_.push(ports::reply_to(job.request));
  return true;
}

void DmaAdapter::run_writes() {
  while (write_ || ordered_jobs_.ready()) {
    if (!write_) {
      write_ = ordered_jobs_.pop_timed();
    }
    if (!ports::is_posted(write_->value.request.operation)) {
      read_jobs_.post(clock_.edge_after(std::max(write_->at, write_path_.free_at()), {1}), std::move(write_->value));
    } else if (!issue_write(*write_)) {
      return;
    }
    write_.reset();
  }
}

bool DmaAdapter::issue_read(sim::Timed<Job>& read) {
  Job& job = read.value;
  while (job.issued_B < job.request.data.size()) {
    const Time wanted = std::max(read.at, read_path_.free_at());
    const Time at = tags_.available_at(1, wanted);
    if (!read_process_.may_commit(at)) {
      return false;
    }
    tags_.take(1, at, wanted);
    Tlp tlp = next_tlp(job, max_read_request_B_);
    job.issued_B += tlp.length_B;
    tlp.kind = TlpKind::read;
    if (job.request.operation != HostOperation::read) {
      const bool is_swap = job.request.operation == HostOperation::compare_swap;
      tlp.kind = is_swap ? TlpKind::compare_swap : TlpKind::fetch_add;
      tlp.payload_dw = is_swap ? 4 : 2;
    }
    tlp.tag = free_tags_.pop();
    tlp.source = kReadSource;
    read_of_tag_[tlp.tag] = read_being_issued_;
    port.send(read_path_.occupy(at, {1}).end + tx_latency_, std::move(tlp));
  }
  return true;
}

void DmaAdapter::run_reads() {
  while (read_ || read_jobs_.ready()) {
    if (!read_) {
      read_ = read_jobs_.pop_timed();
      ports::HostRequest& request = read_->value.request;
      if (request.operation != HostOperation::read) {
        request.data = request.data.first(sim::Atomic::kWord_B);
      }
      read_being_issued_ = &reads_.take();
      *read_being_issued_ = {ports::reply_to(request), static_cast<std::uint32_t>(request.data.size())};
    }
    if (!issue_read(*read_)) {
      return;
    }
    read_.reset();
  }
}

void DmaAdapter::on_received(Time at, Tlp& tlp) {
  if (tlp.kind != TlpKind::completion) {
    completer.accept(at, std::move(tlp));
    return;
  }
  Read& read = *read_of_tag_[tlp.tag];
  read.missing_B -= tlp.length_B;
  if (!tlp.is_last) {
    return;
  }
  if (tlp.is_unsupported_request) {
    read.reply.status = ports::HostStatus::bus_error;
  }
  const Time done = clock_.edge_after(at, rx_cycles_);
  tags_.give(1, done);
  free_tags_.push(tlp.tag);
  if (read_) {
    read_process_.wake_at(done);
  }
  if (read.missing_B == 0) {
    host.reply(done, read.reply);
    reads_.give_back(read);
  }
}

void DmaAdapter::on_sent(sim::Train<Tlp> train) {
  for (const auto& [at, tlp] : train) {
    if (tlp.source == Completer::kSource) {
      completer.on_sent(at, tlp);
      port.flush_credits();
    } else if (tlp.source == kWriteSource) {
      write_buffer_.give(tlp.length_B, at);
      if (write_) {
        write_process_.wake_at(at);
      }
      if (tlp.is_last) {
        host.reply(clock_.edge_after(at, {1}), unsent_writes_.pop());
      }
    }
  }
}

}  // namespace nicsim::pcie
