// Our requester and responder against Linux Soft-RoCE. traces/README.md describes the recordings.

#include <set>

#include "report/capture/pcap_reader.h"
#include "tests/support/fake_nic.h"
#include "tests/support/test.h"

namespace nicsim::proto {
namespace {

using test::FakeNic;
using enum Operation;
using enum Status;

constexpr std::uint32_t kImmediate = 0xA1B2C3D4;
constexpr std::uint32_t kQueueKey = 0x11111111;
constexpr std::uint64_t kFirstWord = 0x0102030405060708;
constexpr std::uint64_t kSwappedWord = 0x1122334455667788;
constexpr std::uint64_t kWordOffset = 0xF000;
constexpr std::uint64_t kLandingOffset = 0x8000;
constexpr Key kWindow1{0x080001E4};
constexpr Key kWindow2{0x080002D6};

struct Work {
  Operation operation;
  std::uint32_t length_B;
  Status status = success;
  std::uint64_t remote_offset_B = operation == read ? 0x4000 : is_atomic(operation) ? kWordOffset : 0x1000;
  Key key = FakeNic::kKey;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
};

struct Recording {
  std::string name;
  std::vector<Work> work;
  /// The lengths of the responder's receive completions.
  std::vector<std::uint32_t> received_B{};
  std::set<int> lost_frames{};
  /// Receives are posted only after this many RNR NAKs.
  unsigned rnr_naks = 0;
  std::uint8_t retries = 6;
  QpState responder_state = QpState::rts;
  std::uint32_t receive_B = 4096;
};

std::vector<Recording> recordings() {
  const std::vector<Work> all = {
      {send, 64},
      {send, 3000},
      {send_with_immediate, 5},
      {send_with_immediate, 2049},
      {write, 62},
      {write, 3001},
      {write_with_immediate, 7},
      {write_with_immediate, 2500},
      {read, 10},
      {read, 3501},
      {.operation = fetch_add, .length_B = 8, .compare_or_add = 0x10},
      {.operation = compare_swap, .length_B = 8, .compare_or_add = kFirstWord + 0x10, .swap = kSwappedWord},
      {.operation = compare_swap, .length_B = 8, .compare_or_add = 1, .swap = 2}};
  constexpr Key kBadKey{0xDEADBEEF};
  return {
      {"rc_all_ipv4", all, {64, 3000, 5, 2049, 7, 2500}},
      {"rc_all_ipv6", all, {64, 3000, 5, 2049, 7, 2500}},
      {"rc_zero_length",
       {{send, 0},
        {write, 0, success, 0, kBadKey},
        {write_with_immediate, 0, success, 0, kBadKey},
        {read, 0, success, 0, kBadKey}},
       {0, 0}},
      {"rc_psn_wrap", {{read, 4000}, {write, 2000}}},
      {.name = "rc_send_inv",
       .work = {{write, 16, success, 0, kWindow1},
                {send_with_invalidate, 16, success, 0, kWindow1},
                {send_with_invalidate, 1500, success, 0, kWindow2},
                {write, 16, remote_access_error, 0, kWindow1}},
       .received_B = {16, 1500},
       .responder_state = QpState::error},
      {"loss_write_middle", {{write, 5000}}, {}, {3}},
      {"loss_ack", {{send, 64}}, {64}, {2}},
      {"loss_read_response", {{read, 5000}}, {}, {4}},
      {"loss_atomic_ack", {{.operation = fetch_add, .length_B = 8, .compare_or_add = 0x10}}, {}, {2}},
      {"retry_exceeded", {{write, 64, retry_exceeded, 0}, {write, 64, flushed, 0}}, {}, {1, 2, 3, 4, 5, 6}, 0, 2},
      {"rnr_recover", {{send, 64}}, {64}, {}, 3},
      {"rnr_write_imm", {{write_with_immediate, 2500}}, {2500}, {}, 2},
      {"rnr_exceeded", {{send, 64, rnr_retry_exceeded}}, {}, {}, 99, 2},
      {.name = "nak_remote_access",
       .work = {{write, 64, remote_access_error, 0, Key{0xDEADBE00}}, {send, 64, flushed}},
       .responder_state = QpState::error},
      {.name = "nak_send_too_long",
       .work = {{send, 64, remote_operation_error}},
       .responder_state = QpState::error,
       .receive_B = 32},
      {"ud_ipv4", {{send, 100}, {send_with_immediate, 33}}, {140, 73}},
      {"uc_ipv4", {{send, 64}, {send, 2500}, {write, 2500}, {write_with_immediate, 64}}, {64, 2500, 64}},
  };
}

struct Recorded {
  FakeNic::Frame bytes;
  bool is_request;
  bool is_lost;
};

Packet parse(const FakeNic::Frame& frame) {
  Packet packet;
  REQUIRE(parse_packet(frame, packet) == ParseResult::ok);
  return packet;
}

std::vector<Recorded> load(const Recording& recording) {
  capture::PcapReader reader(NICSIM_SOURCE_DIR "/traces/softroce/" + recording.name + ".pcap");
  std::vector<Recorded> frames;
  while (const std::optional frame = reader.next()) {
    FakeNic::Frame bytes(frame->bytes.begin(), frame->bytes.end());
    const bool is_request = !parse(bytes).opcode().is_response();
    frames.push_back(
        {std::move(bytes), is_request, recording.lost_frames.contains(static_cast<int>(frames.size()) + 1)});
  }
  return frames;
}

std::uint8_t requester_byte(std::size_t i) { return static_cast<std::uint8_t>(i % 251); }
std::uint8_t responder_byte(std::size_t i) { return static_cast<std::uint8_t>(255 - (i % 241)); }

std::unique_ptr<FakeNic> make_nic(const Recording& recording, const Transport& first,
                                  std::uint8_t (*pattern)(std::size_t)) {
  QpAttributes attributes;
  attributes.destination_qp = first.destination_qp;
  attributes.send_psn = attributes.receive_psn = first.psn;
  attributes.max_reads = attributes.max_remote_reads = 4;
  attributes.retry_count = attributes.rnr_retry = recording.retries;
  attributes.min_rnr_timer = 26;
  attributes.queue_key = kQueueKey;
  auto nic = std::make_unique<FakeNic>(service_of(first.opcode), attributes);
  for (std::size_t i = 0; i < nic->memory.size(); ++i) {
    nic->memory[i] = pattern(i);
  }
  return nic;
}

/// Everything from the BTH to the pad, but for the AckReq bit and the credit code.
FakeNic::Frame essence(const FakeNic::Frame& frame) {
  const Packet packet = parse(frame);
  FakeNic::Frame bytes(frame.begin() + packet.route.length_B(), frame.begin() + packet.layout.icrc_offset_B());
  bytes[8] = 0;
  if (packet.opcode().has(OpcodeInfo::kAeth) && packet.transport.aeth.is_ack()) {
    bytes[kBth_B] = 0;
  }
  return bytes;
}

/// What Soft-RoCE would have sent, had it followed the standard where it has habits of its own.
FakeNic::Frame without_rxe_habits(const Recording& recording, std::size_t index, const FakeNic::Frame& frame) {
  Packet packet = parse(frame);
  if (recording.name == "nak_send_too_long") {
    packet.transport.aeth.syndrome = Syndrome::invalid_request;
  } else if (recording.name == "loss_read_response" && index == 7) {
    packet.transport.opcode = data_opcode(Service::rc, PacketKind::read_response, OpcodeInfo::kFirst);
    packet.transport.aeth.msn = Msn(1);
  }
  return FakeNic::build(packet.transport, packet.payload());
}

void check_responder_outcome(const Recording& recording, FakeNic& nic) {
  std::vector<std::uint32_t> received_B;
  for (const Completion& completion : nic.completions) {
    if (completion.status == success) {
      received_B.push_back(completion.length_B);
      CHECK(completion.immediate.value_or(kImmediate) == kImmediate);
    }
  }
  CHECK(received_B == recording.received_B);
  CHECK(nic.connection.qp.attributes.state == recording.responder_state);
  const std::uint64_t word = boost::endian::load_little_u64(&nic.memory[kWordOffset]);
  CHECK(word == (recording.name.starts_with("rc_all") ? kSwappedWord
                                                      : kFirstWord + (recording.name == "loss_atomic_ack" ? 0x10 : 0)));
  for (const Work& work : recording.work) {
    const std::uint64_t landed_at =
        is_write(work.operation) ? work.remote_offset_B : kLandingOffset + (recording.name == "ud_ipv4" ? 40 : 0);
    for (std::uint32_t i = 0; work.status == success && !fetches(work.operation) && i < work.length_B; ++i) {
      REQUIRE(nic.memory[landed_at + i] == requester_byte(i));
    }
  }
}

TEST_CASE("Fed Soft-RoCE's requests, the responder gives its replies") {
  for (const Recording& recording : recordings()) {
    INFO(recording.name);
    const std::vector<Recorded> frames = load(recording);
    const auto nic = make_nic(recording, parse(frames.front().bytes).transport, responder_byte);
    boost::endian::store_little_u64(&nic->memory[kWordOffset], kFirstWord);
    for (const Key window : {kWindow1, kWindow2}) {
      nic->regions.add(window, {{FakeNic::kBase.value, 4096}, Access::kAll | Access::kRemoteInvalidate});
    }
    std::vector<FakeNic::Frame> expected;
    std::vector<FakeNic::Frame> replies;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (nic->receives.empty() && nic->incidents[Incident::rnr_nak_sent] >= recording.rnr_naks) {
        nic->receives.push_back({i, {{FakeNic::kBase + kLandingOffset, recording.receive_B, FakeNic::kKey}}});
      }
      if (!frames[i].is_request) {
        expected.push_back(essence(without_rxe_habits(recording, i, frames[i].bytes)));
      } else if (!frames[i].is_lost) {
        nic->receive(frames[i].bytes);
      }
      while (const std::optional reply = nic->next_reply()) {
        replies.push_back(essence(*reply));
      }
    }
    CHECK(replies == expected);
    check_responder_outcome(recording, *nic);
  }
}

SendRequest request_for(const Work& work, std::uint64_t id, QpNumber peer) {
  return {.id = id,
          .operation = work.operation,
          .segments = {{FakeNic::kBase + (fetches(work.operation) ? kLandingOffset : 0), work.length_B, FakeNic::kKey}},
          .remote_address = FakeNic::kBase + work.remote_offset_B,
          .remote_key = work.key,
          .immediate = work.operation == send_with_invalidate ? number(work.key) : kImmediate,
          .compare_or_add = work.compare_or_add,
          .swap = work.swap,
          .datagram = {{}, peer, kQueueKey}};
}

void check_fetched_data(const Work& work, const FakeNic& nic) {
  for (std::uint32_t i = 0; work.operation == read && i < work.length_B; ++i) {
    REQUIRE(nic.memory[kLandingOffset + i] == responder_byte(work.remote_offset_B + i));
  }
  if (work.operation == fetch_add) {
    CHECK(boost::endian::load_little_u64(&nic.memory[kLandingOffset]) == kFirstWord);
  }
}

TEST_CASE("Fed Soft-RoCE's replies, the requester gives its requests") {
  for (const Recording& recording : recordings()) {
    INFO(recording.name);
    const std::vector<Recorded> frames = load(recording);
    const Transport first = parse(frames.front().bytes).transport;
    const auto nic = make_nic(recording, first, requester_byte);
    nic->connection.qp.number = first.source_qp;
    for (const Recorded& frame : frames) {
      if (!frame.is_request) {
        const std::size_t completed = nic->completions.size();
        if (!frame.is_lost && nic->receive(frame.bytes) && nic->completions.size() > completed) {
          check_fetched_data(recording.work.at(completed), *nic);
        }
        continue;
      }
      // Where the requester has nothing to send, the program posted its next request, or the timer ran out.
      std::optional request = nic->next_request();
      if (!request && nic->posted < recording.work.size()) {
        nic->post(request_for(recording.work[nic->posted], nic->posted, first.destination_qp));
      } else if (!request) {
        REQUIRE(nic->fire_timer());
      }
      request = request ? request : nic->next_request();
      REQUIRE(essence(request.value()) == essence(frame.bytes));
    }
    nic->fire_timer();
    CHECK(!nic->next_request());
    REQUIRE(nic->completions.size() == recording.work.size());
    for (std::size_t i = 0; i < recording.work.size(); ++i) {
      CHECK(nic->completions[i].id == i);
      CHECK(nic->completions[i].status == recording.work[i].status);
    }
  }
}

}  // namespace
}  // namespace nicsim::proto
