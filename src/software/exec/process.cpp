#include "software/exec/process.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <iostream>

#include "software/exec/session.h"

namespace nicsim::exec {

Process::Process(Session& its_session, Kernel& its_kernel, Child& its_child, const guest::Hello& hello,
                 unsigned its_serial)
    : session(its_session),
      kernel(its_kernel),
      child(its_child),
      serial(its_serial),
      pid(hello.pid),
      name(hello.name.data()),
      end_fd(watch_process(pid)),
      memory(hello.keeper),
      regions(kernel, memory, session.options.gpu),
      bursts(session.bursts, kernel.host.machine.scope.part(fmt::format("program{}", serial)),
             fmt::format("node{} {}", kernel.host.node, name)),
      keeper_(hello.keeper) {}

void Process::run(sim::OwnedFd first_socket) {
  serve(threads.emplace(threads.end(), *this, std::move(first_socket)));
  while (!threads.empty()) {
    kernel.host.cpu.wait_for(thread_ended_, {});
  }
  bursts.end();
  {
    const std::scoped_lock lock(kernel.commands);
    // Handles grow, so QPs go before the queues that they use.
    while (!queues.empty()) {
      destroy_queue(queues.rbegin()->first);
    }
    regions.remove_all();
  }
  session.manager_of(kernel.host.node).destroy_all_of(this);
  descriptors.clear();
  session.wake_threads();
  kernel.settle_memory();
  release_real_processes();
}

void Process::serve(std::list<Thread>::iterator thread) {
  thread->run();
  threads.erase(thread);
  thread_ended_.notify();
}

void Process::destroy_queue(guest::Handle handle) {
  const std::shared_ptr gone = queue<Queue>(handle);
  require(gone->users == 0, EBUSY);
  queues.erase(handle);
  kernel.handlers.erase({gone->nic, gone->source, gone->number});
  gone->events->forget(handle);
  if (const auto* cq = dynamic_cast<Cq*>(gone.get()); cq != nullptr && cq->completions) {
    cq->completions->forget(handle);
  }
  if (auto* qp = dynamic_cast<Qp*>(gone.get())) {
    qps_by_number.erase({qp->nic, qp->queue->number()});
    for (const std::shared_ptr<Queue>& used : qp->used) {
      --used->users;
    }
    bursts.on_completion(qp->sizes_B.size(), 0, false);
    sim::ensure(qp->queue->modify({.state = verbs::QpState::reset}, 0), "a QP could not be reset");
  }
}

void Process::explain(std::string_view text) const {
  if (!text.empty()) {
    std::cerr << fmt::format("node{}: nicsim: {}\n", kernel.host.node, text);
  }
}

// A launcher may have put the process and its keeper into another process group, and may not be there to wait for them.
void Process::release_real_processes() {
  if (keeper_ <= 0) {
    return;
  }
  if (!has_ended) {
    kill_and_wait(end_fd);
  }
  kill(keeper_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(std::exchange(keeper_, 0), nullptr, __WALL));
  end_fd = sim::OwnedFd();
}

}  // namespace nicsim::exec
