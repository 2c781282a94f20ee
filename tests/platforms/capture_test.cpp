#include <fmt/format.h>
#include <zlib.h>

#include <boost/endian/conversion.hpp>

#include "report/capture/capture_check.h"
#include "tests/support/fake_nic.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

const std::string& recordings() {
  static const std::string folder = NICSIM_SOURCE_DIR "/traces/softroce/";
  return folder;
}

/// With zlib, and none of the model's code.
bool has_right_icrc(proto::ConstBytes frame) {
  const std::size_t ip_offset = frame[12] == 0x81 ? 18 : 14;
  const bool is_v6 = frame[ip_offset] >> 4U == 6;
  const std::size_t udp = 8 + (is_v6 ? 40 : 20);
  std::vector<std::uint8_t> bytes(8, 0xFF);
  bytes.insert(bytes.end(), frame.begin() + static_cast<std::ptrdiff_t>(ip_offset), frame.end());
  const std::size_t end = udp + boost::endian::load_big_u16(&bytes[udp + 4]) - 4;
  bytes[8] |= is_v6 ? 0x0F : 0;
  for (const std::size_t offset :
       is_v6 ? std::array<std::size_t, 4>{1, 2, 3, 7} : std::array<std::size_t, 4>{1, 8, 10, 11}) {
    bytes[8 + offset] = 0xFF;
  }
  bytes[udp + 6] = bytes[udp + 7] = bytes[udp + 8 + 4] = 0xFF;
  return crc32(0, bytes.data(), static_cast<unsigned>(end)) == boost::endian::load_little_u32(&bytes[end]);
}

TEST_CASE("tshark decodes every frame of our captures, and zlib confirms every ICRC", "[slow]") {
  for (const char* workload :
       {"write_bw -s 9001 -b", "read_bw -s 9002 -m 1024", "send_bw -s 4099 --set link.ip=v6 --set link.vlan=7",
        "write_bw -s 0", "read_bw -s 0", "send_lat", "write_lat -s 1", "send_bw -s 0", "send_bw -c UD -s 2",
        "atomic_bw -A CMP_AND_SWAP", "send_bw -c UD -s 300", "write_bw -c UC -s 5000",
        "send_bw -s 9000 -u 3 --fault drop:rate=0.02"}) {
    INFO(workload);
    const Outcome outcome = run(fmt::format("{} -n 200 --verify --pcap c.pcap", workload));
    const Outcome decoded = shell(
        "tshark -r c.pcap --disable-protocol rpcordma -o ip.check_checksum:TRUE -o udp.ignore_ipv6_zero_checksum:TRUE "
        "-Y 'infiniband.bth && !_ws.malformed && !(_ws.expert.severity == error)' | wc -l");
    CHECK(std::stod(decoded.out) == outcome.total("cmac.tx_frames"));
    capture::PcapReader reader(scratch() / "c.pcap");
    while (const std::optional frame = reader.next()) {
      REQUIRE(has_right_icrc(frame->bytes));
    }
    CHECK(shell("nicsim check c.pcap").status == 0);
  }
}

TEST_CASE("A capture has nanosecond stamps of each frame's first bit") {
  run("write_bw -s 1MiB -n 1 --set host.page_size=2MiB --pcap c.pcap");
  const Outcome gap = shell("tshark -r c.pcap -T fields -e frame.time_delta | sed -n 20p");
  CHECK(std::stod(gap.out) == Approx(334.24e-9).margin(1e-9));
}

TEST_CASE("check passes the Soft-RoCE recordings, and sums them up") {
  for (const std::string& path : captures_in(recordings())) {
    INFO(path);
    CHECK(shell("nicsim check " + path).status == 0);
  }
  // packets, messages, responses, gaps, resends, acks, naks
  const std::string loss = shell("nicsim check " + recordings() + "loss_write_middle.pcap | tr -s ' '").out;
  CHECK_CONTAINS(loss, "192.0.2.1 192.0.2.2 25 RC 8 1 0 0 3 0 0");
  CHECK_CONTAINS(loss, "192.0.2.2 192.0.2.1 25 RC 2 0 0 0 0 1 1");
  CHECK_CONTAINS(shell("nicsim check " + recordings() + "rc_all_ipv6.pcap | tr -s ' '").out,
                 "2001:db8::2 18 RC 21 13 0 0 0");
}

TEST_CASE("check counts retried READs at a small MTU, and packets whose RETH was cut off") {
  const Outcome reads = run("read_bw -n 20 -o 1 -s 16KiB -m 1024 -u 5 --fault drop:node=1,rate=0.05 --pcap c.pcap");
  const double resent = reads.counter("node0.nic.resent_packets");
  CHECK(resent > 0);
  CHECK_CONTAINS(shell("nicsim check c.pcap | tr -s ' '").out,
                 fmt::format("192.0.2.2 17 RC {} 20 0 0 {} ", 20 + resent, resent));
  run("write_bw -n 2 -s 16KiB --pcap c.pcap");
  CHECK_CONTAINS(shell("editcap -s 64 c.pcap cut.pcap && nicsim check cut.pcap | tr -s ' '").out,
                 "192.0.2.2 17 RC 8 2 0 0 0 ");
}

TEST_CASE("check passes the captures of real NICs") {
  const std::vector<std::string> paths = captures_in(NICSIM_NIC_CAPTURES);
  if (paths.empty()) {
    WARN("SKIPPED: there are no captures in " NICSIM_NIC_CAPTURES);
  }
  for (const std::string& path : paths) {
    INFO(path);
    CHECK(shell("nicsim check " + path).status == 0);
  }
}

TEST_CASE("check names the frame with a flipped payload bit") {
  std::string file = read_file(recordings() + "rc_all_ipv4.pcap");
  file[24 + (16 + 122) + (16 + 62) + 16 + 100] ^= 4;
  const Outcome outcome = shell("nicsim check " + write_file("flipped.pcap", file));
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.out, "frame 3: bad ICRC");
}

TEST_CASE("check reports what is partial about a capture, and passes it") {
  const std::string whole = recordings() + "rc_all_ipv4.pcap";
  for (const auto& [make, note] : {std::pair{"editcap -s 128 {} x.pcapng", "truncated snapshots"},
                                   {"editcap {} x.pcapng 1-3", "start in mid-message: 1"},
                                   {"editcap {} x.pcapng 4", "PSN gaps, from loss on the link or in the capture: 1"},
                                   {"tshark -r {} -Y 'ip.src == 192.0.2.1' -w x.pcapng", "one direction only: 1"}}) {
    const Outcome outcome = shell(fmt::format(fmt::runtime(make), whole) + " && nicsim check x.pcapng");
    CHECK(outcome.status == 0);
    CHECK_CONTAINS(outcome.out, note);
  }
}

TEST_CASE("check refuses a file that it cannot use, with the cause") {
  const std::string whole = recordings() + "rc_all_ipv4.pcap";
  for (const auto& [make, cause] : {std::pair{"head -c 0 {} >x", "the file is empty"},
                                    {"head -c 24 {} >x", "no frames"},
                                    {"head -c 10 {} >x", "truncated"},
                                    {"head -c 500 {} >x", "truncated or damaged after frame 2"},
                                    {"editcap -T linux-sll {} x", "not Ethernet"},
                                    {"editcap -s 30 {} x", "snapshot length"},
                                    {"gzip <{} >x", "not compressed"},
                                    {"rm x; : {}", "No such file"}}) {
    const Outcome outcome = shell(fmt::format(fmt::runtime(make), whole) + "; nicsim check x");
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, cause);
  }
}

TEST_CASE("check finds broken lengths and opcode sequences behind a valid ICRC") {
  struct Step {
    std::uint8_t opcode;
    std::size_t payload_B;
    std::uint32_t reth_B = 0;
  };
  for (const auto& [steps, rule] : std::initializer_list<std::pair<std::vector<Step>, const char*>>{
           {{{0x04, 8}, {0x01, 1024}}, "frame 2: send_middle at PSN 1 belongs to no message"},
           {{{0x00, 1024}, {0x04, 8}}, "frame 2: send_only at PSN 1 comes inside another message"},
           {{{0x00, 1024}, {0x08, 8}}, "frame 2: write_last at PSN 1 comes inside another message"},
           {{{0x00, 1000}}, "exactly one path MTU"},
           {{{0x00, 1024}, {0x01, 512}}, "exactly one path MTU"},
           {{{0x00, 1024}, {0x02, 0}}, "carries no data"},
           {{{0x06, 1024, 1500}, {0x08, 400}}, "its RETH leaves 476"},
           {{{0x11, 4}}, "do not fit its headers"},
           {{{0x15, 0}}, "opcode 0x15 is reserved"}}) {
    capture::CaptureCheck check;
    proto::Transport transport;
    for (const Step& step : steps) {
      transport.opcode = proto::Opcode{step.opcode};
      transport.length_B = step.reth_B;
      check.add({FakeNic::build(transport, FakeNic::Frame(step.payload_B))});
      ++transport.psn;
    }
    CHECK(check.errors() == 1);
    CHECK_CONTAINS(check.summary(), rule);
  }
}

}  // namespace
}  // namespace nicsim::test
