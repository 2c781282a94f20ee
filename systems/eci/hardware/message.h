#pragma once

#include <array>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <span>

#include "models/ports/host_port.h"
#include "systems/eci/formats/wire.h"

namespace nicsim::eci {

using proto::eci::Channel;
using proto::eci::Event;
using proto::eci::kLine_B;
using proto::eci::Line;

using LineData = std::array<std::uint8_t, kLine_B>;

/// A message on the link. The response to an uncached or I/O request is the same object on its way back.
struct Message : boost::intrusive_ref_counter<Message, boost::thread_unsafe_counter> {
  static void* operator new(std::size_t /*size*/) { return sim::Recycler<Message>::take(); }
  static void operator delete(void* memory) { sim::Recycler<Message>::give_back(memory); }

  Channel channel{};
  std::uint32_t words = 1;
  /// The link that it takes.
  std::uint32_t link = 0;
  /// In an I/O message, an offset into the NIC's BAR.
  sim::PhysicalAddress address;
  /// A message of the coherence protocol has an event. Any other is an `operation` on `bytes()`.
  std::optional<Event> event;
  ports::HostOperation operation{};
  std::uint32_t length_B = 0;
  std::uint32_t id = 0;
  bool is_ok = true;
  sim::Trace trace;
  LineData data{};

  [[nodiscard]] Line line() const { return proto::eci::line_of(address); }
  [[nodiscard]] std::span<std::uint8_t> bytes() { return std::span(data).first(length_B); }

  void route(Channel pair, std::uint32_t its_words) {
    channel = proto::eci::channel_for(pair, line());
    words = its_words;
  }
};

using MessageRef = boost::intrusive_ptr<Message>;

inline MessageRef coherence_message(Event event, Line line, sim::Trace trace = {}) {
  MessageRef message(new Message);
  message->address = proto::eci::address_of(line);
  message->event = event;
  message->trace = trace;
  message->route(proto::eci::pair_of(event), proto::eci::words_of(event));
  return message;
}

}  // namespace nicsim::eci
