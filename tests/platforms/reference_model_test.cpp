// Random work under random faults, against a model that carries each request out at once.

#include "sim/random.h"
#include "tests/support/pair.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

using enum verbs::Operation;
using Memory = std::vector<std::uint8_t>;

constexpr std::uint32_t kRequests = 120;
constexpr std::uint32_t kDepth = 24;
constexpr std::uint32_t kLongest_B = 6000;
constexpr std::uint32_t kInline_B = 300;
/// Each request has a slot of its own, for its local data and its receive, with room for gaps between segments.
constexpr std::uint32_t kSlot_B = kLongest_B + 100;
/// WRITEs, READs and atomics all meet in this much of the responder's buffer.
constexpr std::uint32_t kShared_B = 8000;

class Scenario {
 public:
  explicit Scenario(std::uint64_t seed) : random_(seed) {}

  Pair pair(std::uint64_t seed) {
    const std::array faults = {"drop:rate=0.03",         "duplicate:rate=0.05",
                               "reorder:rate=0.03",      "corrupt:rate=0.02,fcs=good",
                               "delay:rate=0.02,by=7us", "fec:rate=0.01"};
    Pair made{{random_.chance(0.4) ? "nic.recovery=selective_repeat" : "nic.recovery=go_back_n",
               random_.chance(0.5) ? "nic.selective_window=8" : "nic.ack_interval=3"},
              {seed, random_.chance(0.8)},
              {.send_depth = kDepth,
               .receive_depth = kDepth,
               .max_segments = 3,
               .max_inline_B = kInline_B,
               .first_index = ~0U - 40}};
    std::ranges::copy_if(faults, std::back_inserter(made.options.faults),
                         [&](const char* /*fault*/) { return random_.chance(0.4); });
    made.adjust = [mtu_B = 256U << random_.below(5), reads = 1 + random_.below(8)](verbs::QpAttributes& attributes) {
      attributes.mtu_B = mtu_B;
      attributes.send_psn = proto::Psn(0xFFFFC0);
      attributes.max_reads = attributes.max_remote_reads = static_cast<std::uint8_t>(reads);
      attributes.timeout = 4;
      attributes.min_rnr_timer = 1;
    };
    return made;
  }

  void client(End& end) {
    const Slots slots = make_slots(end);
    end.host.synchronise();
    plan(end, slots.region);
    end.host.synchronise();
    std::size_t posted = 0;
    for (std::size_t done = 0; done < kRequests;) {
      for (; posted < kRequests && posted - done < kDepth; ++posted) {
        end.qp.post_send(requests_[posted]);
      }
      const verbs::Completion completion = end.cq.wait_for_success();
      for (; !requests_[done].signalled; ++done) {
      }
      expect(completion.id == done++, "a send completion is out of order");
    }
    finish(end, slots, local_);
  }

  void server(End& end) {
    const Slots slots = make_slots(end);
    remote_slots_ = slots.region;
    end.host.synchronise();
    end.host.synchronise();
    // Few receives at a time, so that credits and RNR NAKs come into play.
    const std::size_t ahead = 1 + (receives_.size() % 7);
    for (std::size_t posted = 0, done = 0; done < receives_.size(); ++done) {
      for (; posted < receives_.size() && posted - done < ahead; ++posted) {
        end.qp.post_receive(receives_[posted]);
      }
      const verbs::Completion completion = end.cq.wait_for_success();
      const verbs::SendRequest& sent = requests_[receives_[done].id];
      expect(completion.id == sent.id && completion.length_B == proto::total_length(sent.segments) &&
                 completion.immediate == (sent.operation == send ? std::nullopt : std::optional(sent.immediate)),
             "a receive completion is wrong");
    }
    finish(end, slots, received_);
    expect(end.bytes(0, kShared_B) == shared_, "the responder's memory differs from the model's");
  }

 private:
  struct Slots {
    const verbs::Buffer& buffer;
    verbs::MemoryRegion region;
  };

  static void expect(bool holds, const char* problem) {
    if (!holds) {
      throw sim::RunError(problem);
    }
  }

  Slots make_slots(End& end) const {
    const verbs::Buffer& buffer = end.host.memory.allocate(local_.size());
    buffer.write(0, end.host.node == 0 ? local_ : received_);
    return {buffer, end.host.device.register_memory(buffer)};
  }

  static void finish(End& end, const Slots& slots, const Memory& expected) {
    end.host.synchronise();
    end.host.cpu.sleep(200us);
    expect(!end.cq.poll(), "a request completed twice");
    Memory found(expected.size());
    slots.buffer.read(0, found);
    expect(found == expected, "the slots differ from the model's");
  }

  proto::Segments scatter(const verbs::MemoryRegion& region, std::uint64_t offset_B, std::uint32_t length_B) {
    proto::Segments segments;
    for (std::uint64_t parts = 1 + random_.below(3); parts > 0; --parts) {
      const auto part_B = static_cast<std::uint32_t>(parts == 1 ? length_B : random_.below(length_B + 1));
      segments.push_back(region.segment(offset_B += random_.below(30), part_B));
      offset_B += part_B;
      length_B -= part_B;
    }
    return segments;
  }

  static std::vector<std::uint8_t*> bytes_of(const proto::Segments& segments, const verbs::MemoryRegion& region,
                                             Memory& memory) {
    std::vector<std::uint8_t*> bytes;
    for (const proto::Segment& segment : segments) {
      for (std::uint32_t i = 0; i < segment.length_B; ++i) {
        bytes.push_back(&memory[segment.address - region.address + i]);
      }
    }
    return bytes;
  }

  void plan(const End& end, const verbs::MemoryRegion& slots) {
    constexpr std::array kOperations = {write, write_with_immediate, send,     send_with_immediate, read,
                                        read,  compare_swap,         fetch_add};
    bool has_fetched = false;
    for (std::uint64_t id = 0; id < kRequests; ++id) {
      const verbs::Operation operation = kOperations.at(random_.below(kOperations.size()));
      const bool is_atomic = proto::is_atomic(operation);
      const auto length_B =
          static_cast<std::uint32_t>(is_atomic ? 8 : random_.below(random_.chance(0.5) ? 6 : kLongest_B));
      const std::uint64_t offset_B = random_.below(kShared_B - length_B) / (is_atomic ? 8 : 1) * (is_atomic ? 8 : 1);
      // Verbs promises order after a READ or an atomic only to a fenced request.
      const bool changes_memory = is_atomic || proto::is_write(operation);
      verbs::SendRequest request{
          .id = id,
          .operation = operation,
          .segments = scatter(slots, id * kSlot_B, length_B),
          .remote_address = end.peer->region.address + offset_B,
          .remote_key = end.peer->region.key,
          .signalled = id % 8 == 7 || random_.chance(0.5),
          .is_inline = !proto::fetches(operation) && length_B <= kInline_B && random_.chance(0.5),
          .fenced = has_fetched && changes_memory,
          .immediate = static_cast<std::uint32_t>(random_.next()),
          .compare_or_add = random_.chance(0.5) ? word_at(offset_B) : random_.next(),
          .swap = random_.next()};
      has_fetched = (has_fetched && !changes_memory) || proto::fetches(operation);
      if (proto::uses_receive(operation)) {
        receives_.push_back({id, scatter(remote_slots_, id * kSlot_B, length_B)});
      }
      carry_out(request, bytes_of(request.segments, slots, local_), offset_B);
      requests_.push_back(std::move(request));
    }
  }

  [[nodiscard]] std::uint64_t word_at(std::uint64_t offset_B) const {
    return boost::endian::load_little_u64(&shared_[std::min<std::uint64_t>(offset_B, kShared_B - 8)]);
  }

  void carry_out(const verbs::SendRequest& request, const std::vector<std::uint8_t*>& here, std::uint64_t offset_B) {
    const bool is_send = request.operation == send || request.operation == send_with_immediate;
    const auto there =
        is_send ? bytes_of(receives_.back().segments, remote_slots_, received_) : std::vector<std::uint8_t*>();
    for (std::size_t i = 0; i < here.size(); ++i) {
      if (proto::fetches(request.operation)) {
        *here[i] = shared_[offset_B + i];
      } else {
        (is_send ? *there[i] : shared_[offset_B + i]) = *here[i];
      }
    }
    if (request.operation == fetch_add) {
      boost::endian::store_little_u64(&shared_[offset_B], word_at(offset_B) + request.compare_or_add);
    } else if (request.operation == compare_swap && word_at(offset_B) == request.compare_or_add) {
      boost::endian::store_little_u64(&shared_[offset_B], request.swap);
    }
  }

  sim::Random random_;
  Memory local_ = End::pattern(0, 0, std::size_t{kRequests} * kSlot_B);
  Memory received_ = Memory(local_.size());
  Memory shared_ = End::pattern(1, 0, kShared_B);
  verbs::MemoryRegion remote_slots_;
  std::vector<verbs::SendRequest> requests_;
  std::vector<verbs::ReceiveRequest> receives_;
};

TEST_CASE("Random work under faults ends as the reference model does, across every wrap") {
  for (std::uint64_t seed = 1; seed <= property_cases(); ++seed) {
    INFO("seed " << seed);
    CHECK(in_child([&] {
            Scenario scenario(seed);
            const report::Results results = scenario.pair(seed).run([&](End& end) { scenario.client(end); },
                                                                    [&](End& end) { scenario.server(end); });
            std::string problems = results.error + fmt::to_string(fmt::join(results.waits, "\n"));
            for (const auto& [name, value] : results.counters) {
              problems +=
                  value != 0 && (name.ends_with("credits_missing") || name == "payloads_in_use") ? " " + name : "";
            }
            return problems;
          }) == "");
  }
}

}  // namespace
}  // namespace nicsim::test
