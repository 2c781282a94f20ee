#pragma once

#include <list>

#include "software/exec/child.h"
#include "software/exec/queues.h"
#include "software/exec/regions.h"
#include "software/exec/request_log.h"
#include "software/exec/thread.h"

namespace nicsim::exec {

class Session;

/// A program that has joined the simulation, as its node's operating system knows it.
class Process {
 public:
  Process(Session& its_session, Kernel& its_kernel, Child& its_child, const guest::Hello& hello, unsigned its_serial);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { release_real_processes(); }

  /// Serves its threads until it has ended, and then frees what it had, as a kernel does.
  void run(sim::OwnedFd first_socket);
  void start_thread(sim::OwnedFd socket) {
    const auto thread = threads.emplace(threads.end(), *this, std::move(socket));
    kernel.host.cpu.start_thread([this, thread] { serve(thread); });
  }

  /// The real process is gone. Each thread leaves its call.
  void mark_ended() {
    has_ended = true;
    wake_threads();
  }
  /// Makes each waiting thread look at what it waits for.
  void wake_threads() { std::ranges::for_each(threads, &Thread::wake); }

  template <class Kind>
  std::shared_ptr<Kind> descriptor(int fd) const {
    const auto found = descriptors.find(fd);
    require(found != descriptors.end() && dynamic_cast<Kind*>(found->second.get()) != nullptr, EBADF);
    return std::static_pointer_cast<Kind>(found->second);
  }

  template <class Kind>
  std::shared_ptr<Kind> queue(guest::Handle handle) const {
    const auto found = queues.find(handle);
    require(found != queues.end() && dynamic_cast<Kind*>(found->second.get()) != nullptr, EINVAL);
    return std::static_pointer_cast<Kind>(found->second);
  }

  /// The caller holds the kernel's `commands`.
  void destroy_queue(guest::Handle handle);

  /// Writes a line of nicsim's own among the program's errors, unless the text is empty.
  void explain(std::string_view text) const;

  Session& session;
  Kernel& kernel;
  Child& child;
  const unsigned serial;
  const pid_t pid;
  const std::string name;
  sim::OwnedFd end_fd;
  bool has_ended = false;
  std::list<Thread> threads;
  /// `turns` counts the times that a thread has run its own code, and `acts` those in which it did more than poll.
  std::uint64_t turns = 0, acts = 0;
  Time alarm_at = sim::kNever;
  Time alarm_interval{};

  GuestMemory memory;
  Regions regions;
  Bursts bursts;
  std::map<int, std::shared_ptr<Descriptor>> descriptors;
  std::map<guest::Handle, std::shared_ptr<Queue>> queues;
  std::map<std::pair<unsigned, proto::QpNumber>, Qp*> qps_by_number;
  /// The QP that was last posted to, if that post filled its send queue.
  std::weak_ptr<Qp> full_qp;

 private:
  void serve(std::list<Thread>::iterator thread);
  void release_real_processes();

  pid_t keeper_;
  sc_core::sc_event thread_ended_;
};

}  // namespace nicsim::exec
