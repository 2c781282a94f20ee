#include "systems/tcp/hardware/bench.h"

#include "sim/pattern.h"

namespace nicsim::tcp {

namespace bench = proto::tcp_registers;

Bench::Bench(const sim::Scope& scope, const Config& config, Streams& streams, sim::Cycles register_cycles)
    : registers(scope, sim::Clock(config.clock), register_cycles),
      scope_(scope),
      streams_(streams),
      stall_(scope.window("requests", sim::WindowDepth::protocol,
                          {sim::Lever::send_depth, config.params.lower("handshake_cycles")})) {
  for (const sim::RegisterSpec& spec : {bench::kPeer, bench::kFirstPort, bench::kConnections, bench::kRequests,
                                        bench::kSize, bench::kCount, bench::kSeed}) {
    registers.add(spec);
  }
  registers.add(bench::kCommand, [this](std::uint64_t value) { on_command(static_cast<bench::Command>(value)); });
  registers.add_read_only(bench::kOpened, [this] { return opened_; });
  registers.add_read_only(bench::kClosed, [this] { return closed_; });
  registers.add_read_only(bench::kFailure, [this] { return failure_; });
  registers.add_read_only(bench::kReceived, [this] { return received_B_; });
  registers.add_read_only(bench::kMessages, [this] { return messages_; });
  registers.add_read_only(bench::kSentAt, [this] { return static_cast<std::uint64_t>(sent_at_.count()); });
  registers.add_read_only(bench::kLastAt, [this] { return static_cast<std::uint64_t>(last_at_.count()); });
}

void Bench::reset() {
  registers.reset();
  while (!reads_.empty()) {
    reads_.pop();
  }
  readers_.clear();
  writers_.clear();
  flows_.clear();
  reads_open_ = opened_ = closed_ = failure_ = 0;
  received_B_ = messages_ = 0;
  stall_.set(scope_.now(), false);
}

void Bench::add_flows(bool listens) {
  const Ipv4 peer{static_cast<std::uint32_t>(registers[bench::kPeer])};
  for (std::uint64_t i = 0; i < registers[bench::kConnections] && failure_ == 0; ++i) {
    const auto port = static_cast<std::uint16_t>(registers[bench::kFirstPort] + i);
    Flow& flow = flows_.emplace_back(*this, sim::derive_seed(registers[bench::kSeed], port));
    if (listens ? !streams_.listen(port, flow) : !streams_.open({peer, port}, flow)) {
      fail(bench::kNoSession);
    }
  }
}

void Bench::on_command(bench::Command command) {
  using enum bench::Command;
  if (command == listen || command == listen_and_echo || command == open) {
    echoes_ = command == listen_and_echo;
    add_flows(command != open);
  } else if (command == send) {
    sent_at_ = scope_.now();
    size_B_ = std::max<std::uint64_t>(registers[bench::kSize], 1);
    messages_ = flows_.size() * registers[bench::kCount];
    for (Flow& flow : flows_) {
      flow.unsent_B = size_B_ * registers[bench::kCount];
      offer(flow);
    }
  } else if (command == stop) {
    for (Flow& flow : flows_) {
      messages_ -= flow.unsent_B / size_B_;
      flow.unsent_B %= size_B_;
    }
  } else if (command == close) {
    for (const Flow& flow : flows_) {
      if (flow.session) {
        streams_.close(*flow.session);
      }
    }
  }
}

void Bench::Flow::on_open(Session opened, Endpoint /*peer*/) {
  session = opened;
  ++bench.opened_;
}

void Bench::Flow::on_end(Session /*ended*/, Ending ending) {
  session.reset();
  echoes.clear();
  if (ending == Ending::closed) {
    ++bench.closed_;
  } else {
    bench.fail(static_cast<std::uint32_t>(ending));
  }
}

std::uint32_t Bench::next_read_B(const Flow& flow) const {
  const std::uint32_t length_B = flow.session ? std::min(streams_.readable_B(*flow.session), streams_.segment_B()) : 0;
  return flow.session && echoes_ && streams_.space_B(*flow.session) < flow.owed_B + length_B ? 0 : length_B;
}

std::uint32_t Bench::next_write_B(const Flow& flow) const {
  if (!flow.echoes.empty()) {
    return flow.echoes.front()->size();
  }
  const std::uint64_t in_message_B = flow.unsent_B == 0 ? 0 : ((flow.unsent_B - 1) % size_B_) + 1;
  const auto length_B = static_cast<std::uint32_t>(std::min<std::uint64_t>(in_message_B, streams_.segment_B()));
  return flow.session && streams_.space_B(*flow.session) >= length_B ? length_B : 0;
}

void Bench::offer(Flow& flow) {
  if (!flow.is_reader && next_read_B(flow) > 0) {
    flow.is_reader = true;
    readers_.push(&flow);
    process_.wake();
  }
  if (!flow.is_writer && next_write_B(flow) > 0) {
    flow.is_writer = true;
    writers_.push(&flow);
    process_.wake();
  }
}

void Bench::read(Flow& flow) {
  flow.is_reader = false;
  if (const std::uint32_t length_B = next_read_B(flow); length_B > 0 && flow.session) {
    sim::BufferRef bytes = scope_.buffers().take(length_B);
    const sim::Time crossed = streams_.receive(*flow.session, bytes->bytes());
    pattern_.resize(length_B);
    sim::fill_pattern(flow.salt, flow.read_B, pattern_);
    if (!std::equal(pattern_.begin(), pattern_.end(), bytes->data())) {
      fail(bench::kWrongData);
    }
    flow.read_B += length_B;
    flow.owed_B += echoes_ ? length_B : 0;
    ++reads_open_;
    reads_.post(crossed, {&flow, std::move(bytes)});
    offer(flow);
  }
}

void Bench::write(Flow& flow) {
  flow.is_writer = false;
  const std::uint32_t length_B = next_write_B(flow);
  if (length_B == 0 || !flow.session) {
    return;
  }
  if (flow.echoes.empty()) {
    pattern_.resize(length_B);
    sim::fill_pattern(flow.salt, flow.sent_B, pattern_);
    writes_.post(streams_.send(*flow.session, pattern_), true);
    flow.sent_B += length_B;
    flow.unsent_B -= length_B;
  } else {
    writes_.post(streams_.send(*flow.session, flow.echoes.pop()->bytes()), true);
    flow.owed_B -= length_B;
  }
  ++writes_open_;
  offer(flow);
}

void Bench::run() {
  while (writes_.ready()) {
    writes_.pop();
    --writes_open_;
  }
  while (reads_.ready()) {
    Chunk chunk = reads_.pop();
    --reads_open_;
    received_B_ += chunk.bytes->size();
    last_at_ = scope_.now();
    if (echoes_ && chunk.flow->session) {
      chunk.flow->echoes.push(std::move(chunk.bytes));
      offer(*chunk.flow);
    }
  }
  const std::uint64_t requests = registers[bench::kRequests];
  while (!readers_.empty() && reads_open_ < requests) {
    read(*readers_.pop());
  }
  while (!writers_.empty() && writes_open_ < requests) {
    write(*writers_.pop());
  }
  stall_.set(scope_.now(), !readers_.empty() || !writers_.empty());
}

}  // namespace nicsim::tcp
