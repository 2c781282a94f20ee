#include <fmt/format.h>

#include "report/capture/capture_check.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

using CapturedBytes = std::vector<std::uint8_t>;

std::vector<CapturedBytes> frames_of_trace(const std::string& name) {
  capture::PcapReader reader(NICSIM_SOURCE_DIR "/traces/" + name);
  std::vector<CapturedBytes> frames;
  while (const std::optional frame = reader.next()) {
    frames.emplace_back(frame->bytes.begin(), frame->bytes.end());
  }
  return frames;
}

std::vector<CapturedBytes> with_tag(std::vector<CapturedBytes> frames, const CapturedBytes& tag = {0x81, 0, 0, 7}) {
  for (CapturedBytes& frame : frames) {
    frame.insert(frame.begin() + 12, tag.begin(), tag.end());
  }
  return frames;
}

void add_cut_frames(capture::CaptureCheck& check, const std::vector<CapturedBytes>& frames, std::size_t most_B = 9999,
                    bool is_marked = false) {
  for (const CapturedBytes& frame : frames) {
    check.add({std::span(frame).first(std::min(most_B, frame.size())), is_marked && frame.size() > most_B});
  }
}

std::string table_of_summary(const std::string& summary) {
  return summary.substr(0, std::min(summary.find("note:"), summary.find("passed:")));
}

TEST_CASE("check gives the whole table of a capture that a mirror port cut") {
  const std::string folder = NICSIM_SOURCE_DIR "/traces/captures/";
  const Outcome cut = shell("nicsim check " + folder + "cut_by_mirror.pcap");
  CHECK(cut.status == 0);
  CHECK(table_of_summary(cut.out) == table_of_summary(shell("nicsim check " + folder + "whole.pcap").out));
  CHECK_CONTAINS(cut.out, "note: every frame ends at 128 B");
}

TEST_CASE("A cut at any length is no error, and one before the BTH ends is named") {
  // The UDP header ends at 42 B over IPv4, and at 66 B over IPv6 with a tag. The BTH has 12 B, and a RETH 16.
  for (const auto& [frames, udp_end_B] : {std::pair{frames_of_trace("softroce/rc_all_ipv4.pcap"), 42U},
                                          {with_tag(frames_of_trace("softroce/rc_all_ipv6.pcap")), 66U}}) {
    capture::CaptureCheck whole;
    add_cut_frames(whole, frames);
    for (std::size_t length_B = 1; length_B < 1150; ++length_B) {
      for (const bool is_marked : {false, true}) {
        INFO(length_B);
        capture::CaptureCheck check;
        add_cut_frames(check, frames, length_B, is_marked);
        REQUIRE(check.errors() == 0);
        REQUIRE(check.why_unusable().has_value() == (length_B < udp_end_B + 12));
        if (length_B < udp_end_B + 12) {
          CHECK_CONTAINS(check.why_unusable().value_or(""), fmt::format("are cut to {} B", length_B));
        } else if (length_B >= udp_end_B + 12 + 16) {
          CHECK(table_of_summary(check.summary()) == table_of_summary(whole.summary()));
        }
      }
    }
  }
}

TEST_CASE("Cut frames may be mixed with whole ones, but one short frame among whole ones is an error") {
  const std::vector frames = frames_of_trace("captures/whole.pcap");
  capture::CaptureCheck mixed;
  add_cut_frames(mixed, frames, 128);
  add_cut_frames(mixed, with_tag(frames), 132);
  add_cut_frames(mixed, frames);
  CHECK(mixed.errors() == 0);
  CHECK_CONTAINS(mixed.summary(), "ICRC cannot be checked: 10\nnote: each of those ends at 128 or 132 B");

  add_cut_frames(mixed, {frames.back()}, 200);
  CHECK(mixed.errors() == 1);
  CHECK_CONTAINS(mixed.summary(), "error: frame 16: it is shorter than its UDP length says");
}

TEST_CASE("check names RoCEv1, with and without tags, alone and among other frames") {
  const Outcome alone = shell("nicsim check " NICSIM_SOURCE_DIR "/traces/captures/roce_v1.pcap");
  CHECK(alone.status == 2);
  CHECK_CONTAINS(alone.err, "These are RoCEv1 frames");

  const std::vector frames = frames_of_trace("captures/roce_v1.pcap");
  capture::CaptureCheck check;
  add_cut_frames(check, with_tag(frames));
  add_cut_frames(check, with_tag(with_tag(frames)), 30);
  CHECK_CONTAINS(check.why_unusable().value_or(""), "These are RoCEv1 frames");
  add_cut_frames(check, {CapturedBytes(60)});
  CHECK_CONTAINS(check.why_unusable().value_or(""), "10 of its 11 frames are RoCEv1 frames");
  add_cut_frames(check, frames_of_trace("captures/whole.pcap"));
  CHECK(!check.why_unusable());
  CHECK_CONTAINS(check.summary(),
                 "RoCEv1 frames, which are not checked: 10\nnote: other frames that are not RoCEv2: 1");
}

TEST_CASE("check names what hides RoCEv2 frames from it, and its advice uncovers them") {
  const std::vector frames = frames_of_trace("captures/whole.pcap");
  // ERSPAN II puts Ethernet, IPv4, 8 B of GRE and 8 B of its own before the frame.
  std::vector mirrored = frames;
  for (CapturedBytes& frame : mirrored) {
    CapturedBytes outer(frame.begin(), frame.begin() + 34);
    outer[23] = 47;
    outer.resize(50);
    frame.insert(frame.begin(), outer.begin(), outer.end());
  }
  for (const auto& [hidden, cause, remedy] :
       {std::tuple{with_tag(with_tag(frames)), "editcap -L -C 12:4", "12:4"}, {mirrored, "50 for ERSPAN II", "50"}}) {
    std::string dump;
    for (const CapturedBytes& frame : hidden) {
      dump += fmt::format("000000 {:02x}\n", fmt::join(frame, " "));
    }
    write_file("dump.txt", dump);
    CHECK_CONTAINS(shell("text2pcap -q dump.txt x.pcapng; nicsim check x.pcapng").err, cause);
    CHECK_CONTAINS(shell(fmt::format("editcap -L -C {} x.pcapng y.pcapng; nicsim check y.pcapng", remedy)).out,
                   "5 valid ICRCs");
  }
  const std::string whole = NICSIM_SOURCE_DIR "/traces/captures/whole.pcap";
  CHECK_CONTAINS(
      shell(fmt::format("editcap -F pcap -s 100 {0} s.pcap; mergecap -w m.pcapng s.pcap {0}; nicsim check m.pcapng",
                        whole))
          .err,
      "interfaces were captured in different ways");
  CHECK(shell("editcap -F pcap m.pcapng m.pcap; nicsim check m.pcap").status == 0);
}

}  // namespace
}  // namespace nicsim::test
