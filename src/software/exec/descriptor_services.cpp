#include <fmt/format.h>

#include "software/exec/services.h"

namespace nicsim::exec {
namespace {

void wait_for(Thread& thread, const Descriptor& descriptor, unsigned events, Time deadline) {
  const auto ready_at = [&] {
    const Descriptor::State state = descriptor.state(thread.now());
    return (state.events & events) != 0 ? Time{} : state.next_change;
  };
  thread.wait(ready_at, {descriptor.awaited(), deadline});
}

/// Programs meet over TCP between their measurements.
std::shared_ptr<Socket> use_socket(Thread& thread, int fd) {
  thread.process.bursts.end_if_idle();
  return thread.process.descriptor<Socket>(fd);
}

}  // namespace

void serve(Thread& thread, const guest::Open& call) {
  Process& process = thread.process;
  if (call.kind == guest::DescriptorKind::socket) {
    process.descriptors[call.fd] = std::make_shared<Socket>(thread.session.network, thread.kernel);
  } else {
    process.descriptors[call.fd] = std::make_shared<Channel>(call.kind, [&process] { process.wake_threads(); });
  }
}

void serve(Thread& thread, const guest::Close& call) {
  thread.process.descriptors.erase(call.fd);
  thread.session.wake_threads();
}

void serve(Thread& thread, const guest::Duplicate& call) {
  thread.process.descriptors[call.copy] = thread.process.descriptor<Descriptor>(call.fd);
}

void serve(Thread& thread, const guest::Poll& call) {
  const Process& process = thread.process;
  std::vector<guest::PollEntry> entries(thread.tail.size() / sizeof(guest::PollEntry));
  std::vector<std::shared_ptr<Descriptor>> descriptors;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = proto::load<guest::PollEntry>(thread.tail.subspan(i * sizeof entries[i]));
    descriptors.push_back(process.descriptor<Descriptor>(entries[i].fd));
  }
  const std::uint64_t turns = process.turns;
  const auto ready_at = [&] {
    Time ready = now_if(call.has_real_descriptors && process.turns != turns);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Descriptor::State state = descriptors[i]->state(thread.now());
      guest::PollEntry& entry = entries[i];
      entry.found =
          static_cast<std::uint16_t>(state.edge == entry.edge ? 0 : state.events & (entry.wanted | unsigned{POLLHUP}));
      entry.edge = entry.found != 0 ? state.edge : entry.edge;
      ready = std::min(ready, entry.found != 0 ? Time{} : state.next_change);
    }
    return ready;
  };
  const std::string first =
      descriptors.empty() ? "a descriptor outside the simulation" : descriptors.front()->awaited();
  thread.wait(
      ready_at,
      {descriptors.size() > 1 ? fmt::format("{} or one of {} other descriptors", first, descriptors.size() - 1) : first,
       call.deadline, call.has_real_descriptors});
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(entries.data());
  thread.reply_tail.assign(bytes, bytes + (entries.size() * sizeof(guest::PollEntry)));
}

guest::Event serve(Thread& thread, const guest::TakeEvent& call) {
  const std::shared_ptr channel = thread.process.descriptor<Channel>(call.fd);
  wait_for(thread, *channel, POLLIN, call.deadline);
  const guest::Event event = channel->events.front();
  channel->events.pop_front();
  return event;
}

void serve(Thread& thread, const guest::Bind& call) { use_socket(thread, call.fd)->bind(call.address); }

void serve(Thread& thread, const guest::Listen& call) {
  use_socket(thread, call.fd)->listen();
  thread.session.wake_threads();
}

void serve(Thread& thread, const guest::Accept& call) {
  const std::shared_ptr socket = use_socket(thread, call.fd);
  wait_for(thread, *socket, socket->is_connected() ? ~0U : POLLIN | POLLHUP, call.deadline);
  require(socket->is_listening(), EINVAL);
  thread.process.descriptors[call.accepted] = socket->accept();
}

void serve(Thread& thread, const guest::Connect& call) {
  const std::shared_ptr socket = use_socket(thread, call.fd);
  require(!socket->is_connected() && !socket->is_listening(), EISCONN);
  const Time give_up = thread.now() + kPatienceForListener;
  thread.wait([&] { return socket->listener_at(call.address) != nullptr ? Time{} : give_up; }, {});
  Socket* listener = socket->listener_at(call.address);
  require(listener != nullptr, ECONNREFUSED);
  socket->connect(*listener, call.address);
  thread.session.wake_threads();
  thread.machine.cpu.sleep(2 * thread.machine.costs.socket);
}

void serve(Thread& thread, const guest::Send& call) {
  const std::shared_ptr socket = use_socket(thread, call.fd);
  require(socket->is_connected(), EPIPE);
  wait_for(thread, *socket, POLLOUT, call.deadline);
  socket->send(thread.tail);
  thread.session.wake_threads();
}

void serve(Thread& thread, const guest::Receive& call) {
  const std::shared_ptr socket = use_socket(thread, call.fd);
  require(socket->is_connected(), ENOTCONN);
  wait_for(thread, *socket, POLLIN, call.deadline);
  socket->receive(call.most_B, call.peeks, thread.reply_tail);
  thread.session.wake_threads();
}

void serve(Thread& thread, const guest::Shutdown& call) {
  use_socket(thread, call.fd)->shut_down(call.how);
  thread.session.wake_threads();
}

guest::SocketAddress serve(Thread& thread, const guest::SocketName& call) {
  const std::shared_ptr socket = thread.process.descriptor<Socket>(call.fd);
  require(!call.of_peer || socket->is_connected(), ENOTCONN);
  return call.of_peer ? socket->peer : socket->local;
}

template void Thread::answer_if_in(guest::DescriptorCalls, proto::ConstBytes);

}  // namespace nicsim::exec
