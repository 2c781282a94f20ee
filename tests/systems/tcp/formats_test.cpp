#include <map>

#include "sim/pattern.h"
#include "systems/tcp/formats/connection.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::proto::tcp {
namespace {

using sim::Time;
using std::chrono::microseconds;
using Frame = std::vector<std::uint8_t>;

constexpr Endpoint kClient{Ipv4{0xC000'0201}, 49152}, kServer{Ipv4{0xC000'0202}, 35000};
constexpr Settings kUsual{1000, 64000, true, 10, microseconds(100), 20};

Frame frame_of(Connection& from, Time now) {
  const Connection::Outgoing out = from.take_segment(now);
  const Sender::Piece piece = out.piece.value_or(Sender::Piece{});
  Frame frame(out.header.payload_offset_B() + piece.length_B);
  if (piece.length_B > 0) {
    from.sender.copy(piece, Bytes(frame).last(piece.length_B));
  }
  seal(out.header, frame);
  return frame;
}

Segment parsed(const Frame& frame) {
  const std::optional segment = parse_segment(frame);
  if (!segment || !has_valid_checksums(frame)) {
    throw std::runtime_error("a segment is malformed");
  }
  return *segment;
}

std::vector<Frame> drain(Connection& from, Time now = {}) {
  std::vector<Frame> frames;
  while (from.has_segment()) {
    frames.push_back(frame_of(from, now));
  }
  return frames;
}

/// Two ends after their handshake. The client's first byte has the sequence number 1.
struct OpenPair {
  explicit OpenPair(const Settings& own = kUsual, const Settings& peers = kUsual)
      : client(own, kClient, kServer, 0), server(peers, parsed(frame_of(client, {})).header, 500) {
    client.on_segment(parsed(frame_of(server, {})), {});
    server.on_segment(parsed(frame_of(client, {})), {});
  }

  void give(std::uint32_t length_B) {
    client.sender.write(Frame(length_B));
    client.sender.push(length_B, {});
  }

  /// Returns what the client sends upon the server's answer.
  std::vector<Frame> deliver(const Frame& frame) {
    server.on_segment(parsed(frame), {});
    client.on_segment(parsed(frame_of(server, {})), {});
    return drain(client);
  }

  std::vector<Frame> round_trip(std::span<const Frame> frames) {
    std::vector<Frame> next;
    for (const Frame& frame : frames) {
      std::ranges::move(deliver(frame), std::back_inserter(next));
    }
    return next;
  }

  Connection client, server;
};

TEST_CASE("TCP's checksums show every flipped bit, and a frame that is cut short is refused") {
  OpenPair pair;
  pair.give(7);
  const Frame frame = frame_of(pair.client, {});
  for (std::size_t bit = std::size_t{8} * kEthernetHeader_B; bit < 8 * frame.size(); ++bit) {
    Frame changed = frame;
    changed[bit / 8] ^= static_cast<std::uint8_t>(1U << (bit % 8));
    CHECK(!(parse_segment(changed) && has_valid_checksums(changed)));
    CHECK(!parse_segment(ConstBytes(frame).first(bit / 8)));
  }
}

TEST_CASE("TCP doubles its window each round trip, and halves it after three duplicate ACKs") {
  OpenPair pair({1000, 1000000, true, 10, microseconds(100), 20}, {1000, 1000000, true, 10, microseconds(100), 20});
  pair.give(1000000);
  std::vector flight = drain(pair.client);
  CHECK(flight.size() == 10);
  flight = pair.round_trip(flight);
  REQUIRE(flight.size() == 20);
  // The first is lost. Two duplicates each let a new segment go, and the third the lost one.
  flight = pair.round_trip(std::span(flight).subspan(1));
  CHECK(parsed(flight.at(0)).header.sequence == 30001);
  CHECK(parsed(flight.at(1)).header.sequence == 31001);
  CHECK(parsed(flight.at(2)).header.sequence == 10001);
  flight = pair.round_trip(flight);
  CHECK(flight.size() == 10);
  flight = pair.round_trip(pair.round_trip(flight));
  CHECK(flight.size() >= 11);
  CHECK(flight.size() <= 12);
}

TEST_CASE("TCP's timeout doubles, resends one segment, and gives up after its retries") {
  OpenPair pair({1000, 64000, true, 10, microseconds(100), 3});
  pair.give(5000);
  CHECK(drain(pair.client).size() == 5);
  for (const int at_us : {100, 300, 700}) {
    REQUIRE(pair.client.sender.deadline() == microseconds(at_us));
    pair.client.on_timeout(microseconds(at_us));
    const std::vector resent = drain(pair.client, microseconds(at_us));
    REQUIRE(resent.size() == 1);
    CHECK(parsed(resent[0]).header.sequence == 1);
  }
  pair.client.on_timeout(microseconds(1500));
  CHECK(pair.client.ending() == Ending::timed_out);
}

TEST_CASE("TCP keeps a doubled timeout until it has timed a segment that was sent once") {
  OpenPair pair;
  const auto send = [&](int at_us) {
    pair.give(1000);
    return drain(pair.client, microseconds(at_us)).at(0);
  };
  const auto answer = [&](const Frame& frame, int at_us) {
    pair.server.on_segment(parsed(frame), microseconds(at_us));
    pair.client.on_segment(parsed(frame_of(pair.server, microseconds(at_us))), microseconds(at_us));
  };
  // The round trip has grown to 150 us.
  const Frame first = send(0);
  pair.client.on_timeout(microseconds(100));
  CHECK(drain(pair.client, microseconds(100)).size() == 1);
  answer(first, 150);
  const Frame second = send(150);
  CHECK(pair.client.sender.deadline() == microseconds(150 + 200));
  answer(second, 300);
  send(300);
  // An eighth of the sample, and four times a quarter of its difference from the samples of 0 before.
  CHECK(pair.client.sender.deadline() == microseconds(300 + 150) + Time(microseconds(150)) / 8);
}

TEST_CASE("TCP begins with one segment if its SYN has timed out") {
  Connection client(kUsual, kClient, kServer, 0);
  frame_of(client, {});
  client.on_timeout(microseconds(100));
  Connection server(kUsual, parsed(frame_of(client, microseconds(100))).header, 0);
  client.on_segment(parsed(frame_of(server, {})), microseconds(100));
  client.sender.write(Frame(5000));
  client.sender.push(5000, microseconds(100));
  CHECK(drain(client, microseconds(100)).size() == 1);
}

TEST_CASE("TCP stops at a closed window, and its probes find that it has opened") {
  OpenPair pair({1000, 64000, true, 10, microseconds(100), 2}, {1000, 3000, true, 10, microseconds(100), 2});
  pair.give(5000);
  CHECK(pair.round_trip(drain(pair.client)).empty());
  CHECK(pair.server.readable_B() == 3000);
  const auto probe = [&] {
    pair.client.on_timeout(pair.client.sender.deadline());
    return pair.round_trip(drain(pair.client));
  };
  for (int i = 0; i < 5; ++i) {
    CHECK(probe().empty());
  }
  Frame bytes(3000);
  pair.server.read(bytes);
  pair.server.release(3000);
  // This update is lost.
  CHECK(parsed(drain(pair.server).at(0)).header.window == 3000);
  CHECK(probe().size() == 2);
}

TEST_CASE("TCP scales its window only if both ends offer it, and takes the smaller MSS") {
  for (const bool scales : {false, true}) {
    OpenPair pair({1000, 200000, true, 1000, microseconds(100), 2}, {500, 200000, scales, 10, microseconds(100), 2});
    pair.give(200000);
    const std::vector first = drain(pair.client);
    CHECK(first.size() == 65535 / 500);
    CHECK(pair.deliver(first[0]).size() == (scales ? 400 - first.size() : 1));
  }
}

TEST_CASE("A reset refuses or ends a TCP connection, unless it lies outside the window") {
  Connection client(kUsual, kClient, kServer, 7);
  client.on_segment({reset_for(parsed(frame_of(client, {})))}, {});
  CHECK(client.ending() == Ending::refused);
  OpenPair pair;
  pair.give(10);
  Header reset = reset_for(parsed(frame_of(pair.client, {})));
  reset.sequence += 100000;
  pair.client.on_segment({reset}, {});
  CHECK(!pair.client.ending());
  reset.sequence -= 100000;
  pair.client.on_segment({reset}, {});
  CHECK(pair.client.ending() == Ending::reset);
}

/// Two users that write and read at random, over a wire that loses, doubles and delays frames.
class RoughTcpWire {
 public:
  explicit RoughTcpWire(std::uint64_t seed) : random_(seed) {
    for (End& end : ends_) {
      end.settings = {draw(64, 1400), draw(1400, 100000), random_.chance(0.7), draw(1, 20), microseconds(30), 20};
      end.total_B = random_.chance(0.2) ? 0 : draw(1, 150000);
      // The sequence numbers wrap in the handshake, in the stream or at its FIN.
      end.first_sequence =
          0U - (random_.chance(0.2) ? end.total_B + 1 : draw(0, random_.chance(0.2) ? 2 : end.total_B));
      end.eagerness = random_.chance(0.5) ? 1 : 0.05;
    }
    ends_[0].connection.emplace(ends_[0].settings, kClient, kServer, ends_[0].first_sequence);
  }

  void run() {
    for (int step = 0; step < 2'000'000 && !(has_ended(0) && has_ended(1)); ++step) {
      now_ += microseconds(1);
      for (auto next = wire_.begin(); next != wire_.end() && next->first <= now_; next = wire_.erase(next)) {
        deliver(parsed(next->second));
      }
      Time next_at = std::min({act(0), act(1)});
      next_at = wire_.empty() ? next_at : std::min(next_at, wire_.begin()->first);
      now_ = next_at == sim::kNever ? now_ : std::max(now_, next_at - microseconds(1));
    }
    for (std::size_t side = 0; side < 2; ++side) {
      CHECK((ends_.at(side).connection && ends_.at(side).connection->ending() == Ending::closed));
      CHECK(ends_.at(side).read_B == ends_.at(1 - side).total_B);
    }
    CHECK(is_right_);
    CHECK(now_ < std::chrono::hours(1));
  }

 private:
  struct End {
    Settings settings;
    std::optional<Connection> connection;
    std::uint32_t first_sequence = 0, total_B = 0, written_B = 0, read_B = 0;
    double eagerness = 1;
  };

  std::uint32_t draw(std::uint32_t least, std::uint32_t most) {
    return least + static_cast<std::uint32_t>(random_.below(most - least + 1));
  }
  [[nodiscard]] bool has_ended(std::size_t side) const {
    return ends_.at(side).connection && ends_.at(side).connection->ending();
  }

  void deliver(const Segment& segment) {
    End& to = ends_.at(segment.header.destination == kServer ? 1 : 0);
    if (to.connection) {
      is_right_ = !to.connection->on_segment(segment, now_).needs_reset && is_right_;
    } else {
      to.connection.emplace(to.settings, segment.header, to.first_sequence);
    }
  }

  /// Returns when it next has something to do.
  Time act(std::size_t side) {
    End& end = ends_.at(side);
    if (!end.connection) {
      return sim::kNever;
    }
    Connection& connection = *end.connection;
    if (connection.sender.deadline() <= now_) {
      connection.on_timeout(now_);
    }
    Frame bytes(std::min({connection.sender.space_B(), end.total_B - end.written_B, draw(1, 5000)}));
    const bool has_written = !bytes.empty();
    if (has_written) {
      sim::fill_pattern(side, end.written_B, bytes);
      connection.sender.write(bytes);
      connection.sender.push(static_cast<std::uint32_t>(bytes.size()), now_);
      end.written_B += static_cast<std::uint32_t>(bytes.size());
    }
    if (end.written_B == end.total_B) {
      connection.sender.close();
    }
    bytes.resize(random_.chance(end.eagerness) ? std::min(connection.readable_B(), draw(1, 5000)) : 0);
    if (!bytes.empty()) {
      Frame expected(bytes.size());
      sim::fill_pattern(1 - side, end.read_B, expected);
      connection.read(bytes);
      connection.release(static_cast<std::uint32_t>(bytes.size()));
      end.read_B += static_cast<std::uint32_t>(bytes.size());
      is_right_ = is_right_ && bytes == expected;
    }
    for (const Frame& frame : drain(connection, now_)) {
      for (int copies = random_.chance(loss_) ? 0 : random_.chance(0.05) ? 2 : 1; copies > 0; --copies) {
        wire_.emplace(now_ + microseconds(random_.chance(disorder_) ? draw(3, 200) : 3), frame);
      }
    }
    return has_written || connection.readable_B() > 0 ? now_ : connection.sender.deadline();
  }

  sim::Random random_;
  double loss_ = 0.15 * random_.fraction(), disorder_ = 0.2 * random_.fraction();
  std::array<End, 2> ends_;
  std::multimap<Time, Frame> wire_;
  Time now_{};
  bool is_right_ = true;
};

TEST_CASE("TCP delivers both streams and closes, across the sequence wrap, under loss, duplication and reordering") {
  for (std::uint64_t seed = 1; seed <= 3 * test::property_cases(); ++seed) {
    INFO("seed " << seed);
    RoughTcpWire(seed).run();
  }
}

}  // namespace
}  // namespace nicsim::proto::tcp
