#pragma once

#include <deque>
#include <memory>

#include "models/link/cable.h"
#include "models/network/switch.h"
#include "platforms/builder/design.h"

namespace nicsim::platforms {

using CableMaker =
    std::function<std::unique_ptr<link::Medium>(const char* name, const sim::Scope&, const link::Config&)>;

/// The cables and switches of a design, joined to one another.
class Fabric {
 public:
  struct Setup {
    std::uint64_t seed = 0;
    std::vector<link::Fault> faults;
    /// It gets each frame once, where its way ends.
    link::Cable::Tap tap;
    CableMaker make_cable;
  };

  Fabric(sim::Simulation& simulation, const Design& design, const Setup& setup);

  void plug_in(network::Plug plug, sim::Initiator<ports::Line>& output, sim::Target<ports::Line>& input);

 private:
  /// A port that sends, and perhaps one of its queues.
  struct Place {
    unsigned switch_index = 0;
    unsigned port = 0;
    unsigned priority = 0;

    friend auto operator<=>(const Place&, const Place&) = default;
  };

  // fabric.cpp
  void add_switch(unsigned index, const Setup& setup);

  // fabric_diagnosis.cpp, whose work is untimed.
  [[nodiscard]] const network::Port& port_at(Place place) const {
    return switches_[place.switch_index].ports[place.port];
  }
  [[nodiscard]] double share_stalled(network::Plug plug, const char* window, const sim::Bottleneck& found) const;
  [[nodiscard]] std::optional<network::Plug> most_stalled(std::span<const network::Plug> senders, const char* window,
                                                          double least, const sim::Bottleneck& found) const;
  [[nodiscard]] sim::Bottleneck find_limit(const sim::Statistics::Snapshot& start, sim::Time elapsed,
                                           std::span<const sim::Load* const> own_queues,
                                           std::span<const sim::NodePair> pairs) const;
  [[nodiscard]] sim::Bottleneck trace_pauses(network::Plug paused, const sim::Bottleneck& found,
                                             const std::function<sim::Bottleneck(unsigned node)>& limit_in) const;
  [[nodiscard]] std::vector<Place> awaited_by(Place queue, sim::Time stuck_before) const;
  [[nodiscard]] std::vector<Place> find_cycle(Place from, sim::Time stuck_before) const;
  void on_stuck(Place queue);

  sim::Simulation& simulation_;
  const Design& design_;
  network::Directory directory_;
  std::vector<std::unique_ptr<link::Medium>> cables_;
  std::deque<network::Switch> switches_;
  bool has_warned_of_storm_ = false;
  bool has_warned_of_deadlock_ = false;
};

/// As counters name it: `switch0.port3`, `node1.nic` or `node1.xpu`.
std::string sender_at(const Design& design, network::Plug plug);
/// What a port needs so that it loses no lossless frame.
std::uint64_t headroom_bound_B(const Design& design, network::Plug port);

}  // namespace nicsim::platforms
