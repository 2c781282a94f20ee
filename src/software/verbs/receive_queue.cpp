#include "software/verbs/receive_queue.h"

#include <fmt/format.h>

namespace nicsim::verbs {

void ReceiveQueue::post(const ReceiveRequest& request) {
  driver_.require_epoch(epoch_);
  if (room() == 0 || request.segments.size() > shape_.max_segments) {
    throw sim::RunError(fmt::format("a receive queue of {} requests with {} segments each cannot take request {}",
                                    shape_.depth, shape_.max_segments, request.id));
  }
  driver_.machine.cpu.work(driver_.machine.costs.post_receive, sim::Activity::posting);
  ++outstanding_;
  ring_->post(request);
}

void ReceiveQueue::set_limit(std::uint32_t limit) {
  driver_.require_epoch(epoch_);
  ring_->set_limit(limit);
}

}  // namespace nicsim::verbs
