#include "software/exec/services.h"

namespace nicsim::exec {
namespace {

ConnectionManager& manager_of(const Thread& thread) { return thread.session.manager_of(thread.machine.node); }

ConnectionManager::Id& id_of(const Thread& thread, guest::Handle handle) { return manager_of(thread).find(handle); }

void wait_for_listener(Thread& thread, guest::SocketAddress address) {
  const auto station = thread.kernel.directory.find(address.gid);
  require(station != thread.kernel.directory.end(), EINVAL);
  const ConnectionManager& far = thread.session.manager_of(station->second.node);
  const Time give_up = thread.now() + kPatienceForListener;
  thread.wait([&] { return far.listener_at(address) != nullptr ? Time{} : give_up; }, {});
}

}  // namespace

guest::Handle serve(Thread& thread, const guest::CmCreate& call) {
  const software::NicInfo& nic = thread.machine.nics.front();
  require(!nic.limits.is_rc_only, ENODEV, "rdma_cm needs QP 1, which is not modelled on " + std::string(nic.name));
  return manager_of(thread).create(&thread.process, thread.process.descriptor<Channel>(call.channel_fd)).handle;
}

void serve(Thread& thread, const guest::CmMigrate& call) {
  const std::shared_ptr channel = thread.process.descriptor<Channel>(call.channel_fd);
  const std::shared_ptr before = std::exchange(id_of(thread, call.handle).channel, channel);
  for (const guest::Event& event : std::exchange(before->events, {})) {
    const bool moves = event.source == call.handle || event.listener == call.handle;
    (moves ? channel : before)->push(event);
    if (moves) {
      id_of(thread, event.source).channel = channel;
    }
  }
}

void serve(Thread& thread, const guest::CmDestroy& call) { manager_of(thread).destroy(call.handle); }

guest::Bound serve(Thread& thread, const guest::CmBind& call) {
  ConnectionManager::Id& id = id_of(thread, call.handle);
  manager_of(thread).bind(id, call.address);
  return {id.local, id.nic ? static_cast<int>(*id.nic) : -1};
}

void serve(Thread& thread, const guest::CmResolveAddress& call) {
  manager_of(thread).resolve_address(id_of(thread, call.handle), call.destination);
}

void serve(Thread& thread, const guest::CmListen& call) {
  ConnectionManager::State& state = id_of(thread, call.handle).state;
  require(state == ConnectionManager::State::idle || state == ConnectionManager::State::listening, EINVAL);
  state = ConnectionManager::State::listening;
  thread.session.wake_threads();
}

void serve(Thread& thread, const guest::CmSetAckTimeout& call) {
  require(call.exponent < 32, EINVAL);
  id_of(thread, call.handle).ack_timeout = call.exponent;
}

guest::MaskedAttributes serve(Thread& thread, const guest::CmQpAttributes& call) {
  return ConnectionManager::qp_attributes(id_of(thread, call.handle), call.state);
}

void serve(Thread& thread, const guest::CmAdvance& call) {
  if (call.step == guest::CmStep::connect) {
    wait_for_listener(thread, id_of(thread, call.handle).remote);
  }
  manager_of(thread).advance(id_of(thread, call.handle), call.step, call.parameters, thread.tail);
}

template void Thread::answer_if_in(guest::CmCalls, proto::ConstBytes);

}  // namespace nicsim::exec
