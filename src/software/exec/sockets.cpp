#include "software/exec/sockets.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "proto/wire/cm_message.h"

namespace nicsim::exec {
namespace {

constexpr std::size_t kSendBuffer_B = 4 * sim::kMiB;

}  // namespace

Socket::~Socket() {
  if (owns_port_) {
    network_.bound.erase({kernel_.host.node, local.port});
  }
  if (is_connected()) {
    out_->end_arrives = std::min(out_->end_arrives, arrival());
    in_->is_abandoned = true;
  }
}

Descriptor::State Socket::state(Time now) const {
  State state{0, 1};
  const auto has_come = [&](Time at) {
    state.next_change = at > now ? std::min(state.next_change, at) : state.next_change;
    return at <= now;
  };
  if (!is_connected()) {
    const auto waiting = std::ranges::count_if(backlog_, [&](const auto& entry) { return has_come(entry.first); });
    return {!is_listening_ ? POLLOUT | POLLHUP
            : waiting > 0  ? POLLIN
                           : 0U,
            1 + accepted_ + static_cast<std::uint64_t>(waiting), state.next_change};
  }
  std::size_t on_the_way = 0;
  while (on_the_way < in_->chunks.size() && !has_come(in_->chunks[in_->chunks.size() - 1 - on_the_way].arrives)) {
    ++on_the_way;
  }
  const bool has_ended = has_come(in_->end_arrives);
  state.events = (on_the_way < in_->chunks.size() ? POLLIN : 0U) | (has_ended ? POLLIN | POLLRDHUP : 0U) |
                 (out_->queued_B < kSendBuffer_B || out_->is_abandoned ? POLLOUT : 0U) |
                 (has_ended && out_->end_arrives != sim::kNever ? POLLHUP : 0U);
  state.edge += in_->chunks_sent - on_the_way + out_->times_relieved + (has_ended ? 1 : 0);
  return state;
}

std::string Socket::awaited() const {
  return is_listening_ ? fmt::format("a TCP connection to port {}", local.port)
                       : fmt::format("its peer on the TCP connection from port {} to port {}", local.port, peer.port);
}

void Socket::bind(guest::SocketAddress address) {
  const unsigned node = kernel_.host.node;
  const auto station = kernel_.directory.find(address.gid);
  require(local.port == 0, EINVAL);
  require(is_wildcard(address.gid) || is_loopback(address.gid) ||
              (station != kernel_.directory.end() && station->second.node == node),
          EADDRNOTAVAIL);
  for (std::uint16_t port = kFirstFreePort; address.port == 0 && port != 0; ++port) {
    address.port = network_.bound.contains({node, port}) ? 0 : port;
  }
  require(address.port != 0 && network_.bound.emplace(std::pair(node, address.port), this).second, EADDRINUSE);
  local = address;
  owns_port_ = true;
}

void Socket::listen() {
  require(!is_connected(), EINVAL);
  if (local.port == 0) {
    bind({});
  }
  is_listening_ = true;
}

Socket* Socket::listener_at(const guest::SocketAddress& address) const {
  const auto station = kernel_.directory.find(address.gid);
  const bool is_here = is_wildcard(address.gid) || is_loopback(address.gid);
  require(is_here || station != kernel_.directory.end(), ENETUNREACH,
          "a program can connect only to the nodes, as node0 or node1");
  const auto found = network_.bound.find({is_here ? kernel_.host.node : station->second.node, address.port});
  Socket* socket = found != network_.bound.end() ? found->second : nullptr;
  const bool takes_it = socket != nullptr && socket->is_listening_ &&
                        (is_wildcard(socket->local.gid) || socket->local.gid == address.gid ||
                         (is_here && is_loopback(socket->local.gid)));
  return takes_it ? socket : nullptr;
}

void Socket::connect(Socket& listener, const guest::SocketAddress& address) {
  if (local.port == 0) {
    bind({});
  }
  if (is_wildcard(local.gid)) {
    const Station& own = kernel_.directory.at(kernel_.facts(0).gid);
    local.gid = is_loopback(address.gid)                   ? address.gid
                : proto::cm::address_of(address.gid).is_v6 ? own.gid
                                                           : ipv4_of(own);
  }
  auto far = std::make_shared<Socket>(network_, listener.kernel_);
  far->local = peer = address;
  far->peer = local;
  far->out_ = in_ = std::make_shared<Stream>();
  far->in_ = out_ = std::make_shared<Stream>();
  listener.backlog_.emplace_back(arrival(), std::move(far));
}

void Socket::shut_down(int how) {
  if (std::exchange(is_listening_, false)) {
    backlog_.clear();
    return;
  }
  require(is_connected(), ENOTCONN);
  out_->end_arrives = how != SHUT_RD ? std::min(out_->end_arrives, arrival()) : out_->end_arrives;
  in_->end_arrives = how != SHUT_WR ? std::min(in_->end_arrives, kernel_.now()) : in_->end_arrives;
}

std::shared_ptr<Socket> Socket::accept() {
  std::shared_ptr accepted = std::move(backlog_.front().second);
  backlog_.pop_front();
  ++accepted_;
  return accepted;
}

void Socket::send(proto::ConstBytes bytes) {
  require(out_->end_arrives == sim::kNever && !std::exchange(out_->is_broken, out_->is_abandoned), EPIPE);
  out_->chunks.push_back({arrival(), {bytes.begin(), bytes.end()}});
  out_->queued_B += bytes.size();
  ++out_->chunks_sent;
}

void Socket::receive(std::size_t most_B, bool peeks, std::vector<std::uint8_t>& into) {
  for (auto chunk = in_->chunks.begin();
       chunk != in_->chunks.end() && chunk->arrives <= kernel_.now() && into.size() < most_B; ++chunk) {
    const std::size_t piece_B = std::min(chunk->bytes.size() - chunk->taken_B, most_B - into.size());
    std::ranges::copy(std::span(chunk->bytes).subspan(chunk->taken_B, piece_B), std::back_inserter(into));
    chunk->taken_B += peeks ? 0 : piece_B;
  }
  while (!in_->chunks.empty() && in_->chunks.front().taken_B == in_->chunks.front().bytes.size()) {
    in_->times_relieved += in_->queued_B >= kSendBuffer_B ? 1U : 0U;
    in_->queued_B -= in_->chunks.front().bytes.size();
    in_->chunks.pop_front();
  }
}

}  // namespace nicsim::exec
