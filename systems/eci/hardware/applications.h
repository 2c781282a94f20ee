#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <functional>

#include "models/attach/clocked.h"
#include "systems/eci/hardware/message.h"

namespace nicsim::eci {

/// What an application on the FPGA asks of the directory. It lies within one line, and `data` stays valid until the
/// reply. The requests for one line are carried out one after another.
struct LocalRequest {
  /// One of LC, LCI, LL, UL, LR and LW.
  Event event{};
  sim::PhysicalAddress address;
  std::span<std::uint8_t> data{};
  std::uint64_t tag = 0;
  sim::Trace trace{};
};

struct LocalReply {
  std::uint64_t tag = 0;
  /// It fails outside the FPGA's addresses, across the edge of a line, as LL of a locked line, and as UL of another.
  bool is_ok = true;
};

struct LocalPort {
  using Request = LocalRequest;
  using Reply = LocalReply;
};

/// Stands between the applications and the directory, and lets one request for a line through at a time.
class Applications : attach::Clocked {
 public:
  /// `submit` passes a request to the directory, at a later time.
  Applications(const sim::Scope& scope, const sim::Clock& clock, std::function<void(sim::Time, MessageRef)> submit)
      : Clocked(scope, clock), submit_(std::move(submit)) {}

  /// Call this inside a module, and bind what it returns.
  sim::Target<LocalPort>& add() {
    return sockets_.emplace_back(sc_core::sc_gen_unique_name("application"),
                                 [this, index = sockets_.size()](sim::Time at, LocalRequest& request) {
                                   arriving_.post(clock_.edge_after(at, {1}), {request, index});
                                 });
  }

  /// The request that the directory has for this line.
  [[nodiscard]] const LocalRequest& current(Line line) const { return lines_.at(line).requests.front().request; }
  /// The directory will be done with the line's current request at `at`.
  void finish(sim::Time at, Line line);
  [[nodiscard]] bool is_locked(Line line) const { return lines_.contains(line) && lines_.at(line).is_locked; }

 private:
  struct Asked {
    LocalRequest request;
    std::size_t application = 0;

    [[nodiscard]] int rank() const { return static_cast<int>(application); }
  };
  struct Use {
    sim::Ring<Asked> requests;
    bool is_locked = false;
  };

  void run();
  void begin_next(sim::Time at, Line line);
  void reply(sim::Time at, const Asked& asked, bool is_ok) {
    sockets_[asked.application].reply(at, {asked.request.tag, is_ok});
  }

  std::function<void(sim::Time, MessageRef)> submit_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Asked> arriving_{process_};
  std::deque<sim::Target<LocalPort>> sockets_;
  boost::unordered_flat_map<Line, Use> lines_;
};

}  // namespace nicsim::eci
