#pragma once

#include "models/attach/clocked.h"
#include "sim/serialiser.h"
#include "systems/eci/formats/table.h"
#include "systems/eci/hardware/applications.h"
#include "systems/eci/hardware/port.h"

namespace nicsim::eci {

/// The home of the FPGA's addresses, which runs a protocol table. Even and odd lines each have a slice.
///
/// A slice has a queue for each class of message, shared by its units, and offers each queue's first message to that
/// line's unit. One that stalls, by the table or because its set is full, holds up its queue and no other.
class Directory : attach::Clocked {
 public:
  /// The table must have passed the search.
  Directory(const sim::Scope& scope, const Config& config, proto::eci::Table table, Port& port);

  /// Reads and writes whole lines, or the part that an application writes. Whatever is behind it may hold a read back.
  sim::MemoryInitiator memory{"directory_memory", scope_.calendar(),
                              [this](sim::Payload& payload, sim::Time at) { on_memory(payload, at); }};
  Applications applications{scope_, clock_,
                            [this](sim::Time at, MessageRef message) { enqueue(at, std::move(message)); }};

  void receive(MessageRef message) { enqueue(clock_.edge_after(scope_.now(), {1}), std::move(message)); }

 private:
  /// The classes of message, in the order in which a unit serves them.
  enum class Class : std::uint8_t { memory, write_back, response, unlock, local, request };
  static constexpr std::size_t kClasses = 6;
  static constexpr std::uint32_t kMemoryBus_B = 64;

  struct Queue {
    explicit Queue(sim::Process& process) : messages(process) {}

    sim::Inbox<MessageRef> messages;
    sim::Time free_at{};
    /// Why its first message has stalled.
    enum class Stall : std::uint8_t { none, table, full_set } stall = Stall::none;
  };
  struct Slice {
    Slice(Directory& directory, const sim::Scope& scope, const Config& config);

    std::deque<Queue> queues;
    /// The two directions of its bus to memory.
    sim::Serialiser writes, reads;
  };

  static Class class_of(Event event);
  Slice& slice_of(Line line) { return slices_[scrambled(line) % slices_.size()]; }
  void enqueue(sim::Time at, MessageRef message) {
    Queue& queue = slice_of(message->line()).queues[static_cast<std::size_t>(class_of(*message->event))];
    queue.messages.post(at, std::move(message));
  }
  void run();
  void serve(Queue& queue);
  bool present(Queue& queue, Message& message, sim::Time& unit_free_at);
  void act(Event action, Event cause, const Message& message, sim::Time& at);
  void on_memory(sim::Payload& payload, sim::Time at);
  void describe_stall(sim::Simulation::Lines& lines);

  DirectoryConfig config_;
  proto::eci::Table table_;
  Port& port_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  std::deque<Slice> slices_;
  /// When each unit is free. The low bits of a scrambled line choose its unit.
  std::vector<sim::Time> units_free_at_ = std::vector<sim::Time>(std::size_t{2} * config_.units);
  std::vector<std::uint8_t> ways_taken_ = std::vector<std::uint8_t>(config_.sets);
  /// Each way stores a tag and a state.
  sim::Gauge lines_gauge_ = scope_.gauge("lines", "lines", std::uint64_t{config_.sets} * config_.ways, 32);
  boost::unordered_flat_map<Line, proto::eci::Entry> entries_;
  /// Accesses on their way to and from memory, each as the RDDA or WDDA that will report its end.
  sim::Inbox<MessageRef> for_memory_{process_}, returning_{process_};
  sim::PayloadPool<MessageRef> accesses_;
  /// The busy time of the units, as their mean.
  sim::Resource& busy_ = scope_.rate("units", {config_.params.raise("units"), config_.params.lower("cycles")});
  sim::Counter transitions_ = scope_.counter("transitions", "rows", "Rows of the table that were carried out");
  sim::Counter stalls_ = scope_.counter("stalls", "requests", "Requests that the table told to stall");
  sim::Counter full_sets_ = scope_.counter("full_set_stalls", "requests", "Requests that waited for a way");
  sim::Counter most_lines_ = scope_.peak("most_lines", "lines", "The most lines that the directory held at once");
};

}  // namespace nicsim::eci
