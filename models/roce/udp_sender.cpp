#include "models/roce/udp_sender.h"

#include <algorithm>
#include <numeric>

#include "sim/pattern.h"

namespace nicsim::roce {

namespace udp = proto::udp_registers;

UdpSender::UdpSender(const sim::Scope& scope, const Config& config, sim::RegisterFile& registers,
                     Transmitter& transmitter)
    : scope_(scope),
      registers_(registers),
      transmitter_(transmitter),
      clock_(config.clock),
      stack_(config.make_stage(scope, "tx_stage", config.udp.stack_cycles)),
      room_B_(config.udp.buffer_B) {
  registers.add_each({udp::kLocalIp, udp::kRemoteIp, udp::kLocalMac, udp::kRemoteMac, udp::kSize, udp::kCount,
                      udp::kPeriod, udp::kSeed});
  registers.add(udp::kStart, [this](std::uint64_t channels) {
    start(static_cast<unsigned>(std::min<std::uint64_t>(channels, udp::kChannels)));
  });
  registers.add_read_only(udp::kSentAt, [this] { return static_cast<std::uint64_t>(sent_at_.count()); });
  registers.add_read_only(udp::kSent, [this] { return std::reduce(sent_.begin(), sent_.end()); });
  transmitter.on_other_sent = [this](std::uint32_t frame_B) {
    room_B_ += frame_B;
    fill_.add(scope_.now(), -std::int64_t{frame_B});
    process_.wake();
  };
}

bool UdpSender::send(unsigned channel, proto::ConstBytes payload) {
  proto::Route route;
  const auto frame_B = static_cast<std::uint32_t>(route.length_B() + payload.size());
  buffer_stall_.set(scope_.now(), frame_B > room_B_);
  if (frame_B > room_B_) {
    return false;
  }
  room_B_ -= frame_B;
  fill_.add(scope_.now(), frame_B);
  route.destination_mac = proto::mac_of(registers_[udp::kRemoteMac]);
  route.source_mac = proto::mac_of(registers_[udp::kLocalMac]);
  set_word(route.destination_ip, 0, registers_[udp::kRemoteIp]);
  set_word(route.source_ip, 0, registers_[udp::kLocalIp]);
  route.identification = next_ip_id_++;
  route.source_port = static_cast<std::uint16_t>(udp::kFirstPort + channel);
  sim::BufferRef frame = scope_.buffers().take(frame_B);
  proto::build_udp_headers(route, route.source_port, frame_B, frame->bytes());
  std::ranges::copy(payload, frame->bytes().subspan(route.length_B()).begin());
  transmitter_.send_other(stack_.enter(scope_.now()), std::move(frame));
  ++datagrams_;
  return true;
}

void UdpSender::start(unsigned channels) {
  random_ = sim::Random(registers_[udp::kSeed]);
  channels_.assign(registers_[udp::kCount] > 0 ? channels : 0, {registers_[udp::kCount], scope_.now()});
  for (Channel& channel : channels_) {
    draw_moment(channel);
  }
  process_.wake();
}

void UdpSender::draw_moment(Channel& channel) {
  const auto period_fs = std::min<std::uint64_t>(registers_[udp::kPeriod], sim::kLongestRun.count());
  channel.due = channel.left == 0 ? sim::kNever
                : period_fs == 0
                    ? scope_.now()
                    : channel.period_start + sim::Time(static_cast<std::int64_t>(random_.below(period_fs)));
  channel.period_start += sim::Time(static_cast<std::int64_t>(period_fs));
}

void UdpSender::run() {
  while (!channels_.empty()) {
    const auto next = std::ranges::min_element(channels_, {}, &Channel::due);
    if (next->due == sim::kNever || !process_.reached(std::max(clock_.edge_after(next->due), stack_.free_at()))) {
      return;
    }
    const auto channel = static_cast<unsigned>(next - channels_.begin());
    const sim::BufferRef payload = scope_.buffers().take(
        std::min<std::uint64_t>(registers_[udp::kSize], sim::BufferPool::kLarge_B - proto::Route().length_B()));
    sim::fill_pattern(udp::salt_of(channel, sent_.at(channel)), 0, payload->bytes());
    if (!send(channel, payload->bytes())) {
      return;
    }
    sent_at_ = scope_.now();
    ++sent_.at(channel);
    --next->left;
    draw_moment(*next);
  }
}

}  // namespace nicsim::roce
