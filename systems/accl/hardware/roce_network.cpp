#include <fmt/format.h>

#include <map>

#include "systems/accl/formats/message.h"
#include "systems/accl/hardware/network.h"

namespace nicsim::accl {
namespace {

/// The receive requests name these addresses, under a key that no driver hands out.
constexpr sim::AddressRange kLanding{0xA360'0000'0000'0000, std::uint64_t{1} << 44U};
constexpr proto::Key kLandingKey{0xFFFF'FF00};
constexpr std::uint64_t kSlotStride_B = 16 * sim::kKiB;
constexpr std::uint64_t kNoTicket = ~std::uint64_t{0};

/// An RC QP for each peer. Messages are SENDs, and chunks WRITEs. It stands in the host port before the TLB, and takes
/// out the SENDs that arrive, so that they stay on the chip.
class RoceNetwork final : public sc_core::sc_module, public Network {
 public:
  RoceNetwork(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, nic::Parts& parts)
      : sc_module(name),
        scope_(scope),
        clock_(parts.clock),
        qp_query_(scope, parts.engine.add_qp_query()),
        longest_message_B_(proto::accl::kHeader_B + config.tuning.rx_buffer_B),
        slots_(config.tuning.rx_buffers + (2 * config.tuning.window) + 2) {
    work_.bind(parts.engine.add_work());
    parts.before_tlb.insert(parts.before_tlb.begin(), {&core_, &bus_});
  }

  [[nodiscard]] bool is_tcp() const override { return false; }
  void join(Rank /*own*/) override {}

  void open(Rank peer, std::uint32_t handle) override {
    const proto::QpNumber qp{handle};
    if (!qp_query_.ask(qp)) {
      fail(Status::bad_call, fmt::format("PEER names QP {}, which does not exist", handle));
      return;
    }
    work_.send(scope_.now(), {qp, ports::QpWork::Registration{kLandingKey, {kLanding, proto::Access::kLocalWrite}}});
    qps_[peer] = qp;
    for (std::uint32_t slot = 0; slot < slots_; ++slot) {
      post_receive(qp, (std::uint64_t{peer} * slots_) + slot);
    }
  }

  [[nodiscard]] std::uint32_t connected() const override { return static_cast<std::uint32_t>(qps_.size()); }
  [[nodiscard]] std::uint32_t unfinished() const override { return posted_; }

  void send(Rank peer, sim::BufferRef message, Ticket ticket) override {
    post(peer, {.operation = proto::Operation::send}, std::move(message), ticket);
  }

  void write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
             Ticket ticket) override {
    post(peer, {.remote_address = target.address + offset_B, .remote_key = target.key}, std::move(chunk), ticket);
  }

  void reset() override {
    qps_.clear();
    posted_ = 0;
    landing_.clear();
  }

 private:
  void on_request(sim::Time at, ports::HostRequest& request) {
    const std::uint64_t place_B = request.address.value - kLanding.base;
    if (!kLanding.contains(request.address.value) || request.operation != ports::HostOperation::write ||
        (place_B % kSlotStride_B) + request.data.size() > longest_message_B_) {
      bus_.send(at, std::move(request));
      return;
    }
    sim::BufferRef& message = landing_[place_B / kSlotStride_B];
    if (!message) {
      message = scope_.buffers().take(longest_message_B_);
    }
    std::ranges::copy(request.data, message->data() + (place_B % kSlotStride_B));
    core_.reply(clock_.edge_after(at, {1}), ports::reply_to(request));
  }

  void post(Rank peer, proto::SendRequest request, sim::BufferRef bytes, Ticket ticket) {
    request.id = ticket ? *ticket : kNoTicket;
    request.is_inline = true;
    ++posted_;
    const std::uint32_t length_B = bytes->size();
    work_.send(scope_.now(), {qps_.at(peer), proto::SendWork{std::move(request), 0, length_B, std::move(bytes)}});
  }

  void post_receive(proto::QpNumber qp, std::uint64_t slot) {
    const proto::Segment room{{kLanding.base + (slot * kSlotStride_B)}, longest_message_B_, kLandingKey};
    work_.send(scope_.now(), {qp, proto::ReceiveRequest{slot, {room}}});
  }

  void on_completion(const proto::Completion& completion) {
    const bool is_receive = proto::is_receive(completion.operation);
    auto landed = is_receive ? landing_.extract(completion.id) : decltype(landing_)::node_type();
    posted_ -= is_receive ? 0U : 1U;
    if (completion.status != proto::Status::success) {
      fail(Status::network_error, fmt::format("QP {}: {}", number(completion.qp), describe(completion.status)));
    } else if (is_receive) {
      if (landed) {
        landed.mapped()->resize(completion.length_B);
        on_message(static_cast<Rank>(completion.id / slots_), std::move(landed.mapped()));
      }
      post_receive(completion.qp, completion.id);
    } else if (completion.id != kNoTicket) {
      on_delivered(static_cast<std::uint32_t>(completion.id));
    }
  }

  sim::Target<ports::HostPort> core_{"core", std::bind_front(&RoceNetwork::on_request, this)};
  sim::Initiator<ports::HostPort> bus_{"bus",
                                       [this](sim::Time at, const ports::HostReply& reply) { core_.reply(at, reply); }};
  sim::Scope scope_;
  sim::Clock clock_;
  sim::Initiator<ports::QpWork> work_{"work",
                                      [this](sim::Time /*at*/, const proto::Completion& done) { on_completion(done); }};
  ports::Inquirer<ports::QpQuery> qp_query_;
  std::uint32_t longest_message_B_;
  /// Receive requests for each peer: one for every message that the protocol lets it have under way.
  std::uint32_t slots_;
  std::map<Rank, proto::QpNumber> qps_;
  std::uint32_t posted_ = 0;
  /// The messages that are arriving, by the slot of their receive request.
  std::map<std::uint64_t, sim::BufferRef> landing_;
};

}  // namespace

std::unique_ptr<Network> make_roce_network(const sim::Scope& scope, const Config& config, nic::Parts& parts) {
  return std::make_unique<RoceNetwork>("collectives", scope, config, parts);
}

}  // namespace nicsim::accl
