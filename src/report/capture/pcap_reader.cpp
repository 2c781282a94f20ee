#include "report/capture/pcap_reader.h"

#include <fmt/format.h>
#include <pcap/pcap.h>

#include <array>
#include <filesystem>

#include "config/input_file.h"

namespace nicsim::capture {

PcapReader::PcapReader(std::string path) : path_(std::move(path)), file_(nullptr, pcap_close) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path_, error);
  // libpcap takes `-` for the standard input.
  sim::refuse_if(path_ != "-" && (error || std::filesystem::is_directory(status)), "{}: {}; name a pcap or pcapng file",
                 path_, error ? error.message() : "it is a folder");
  sim::refuse_if(std::filesystem::file_size(path_, error) == 0, "{}: the file is empty; record the capture again",
                 path_);
  std::array<char, PCAP_ERRBUF_SIZE> problem{};
  file_.reset(pcap_open_offline(path_.c_str(), problem.data()));
  sim::refuse_if(!file_, "{} cannot be read as a capture: {}; give a whole pcap or pcapng file, not compressed", path_,
                 problem.data());
  const int link = pcap_datalink(file_.get());
  sim::refuse_if(link != DLT_EN10MB, "{}: the link type is {}, not Ethernet; capture on one Ethernet interface", path_,
                 pcap_datalink_val_to_description_or_dlt(link));
}

std::optional<CapturedFrame> PcapReader::next() {
  pcap_pkthdr* header = nullptr;
  const u_char* data = nullptr;
  const int result = pcap_next_ex(file_.get(), &header, &data);
  if (result == PCAP_ERROR_BREAK) {
    return std::nullopt;
  }
  // libpcap reads a pcapng file only if all its interfaces have one link type and one snapshot length.
  sim::refuse_if(
      result != 1 && std::string_view(pcap_geterr(file_.get())).starts_with("an interface has"),
      "{}: its interfaces were captured in different ways: {}; if all are Ethernet, convert it with editcap -F pcap",
      path_, pcap_geterr(file_.get()));
  sim::refuse_if(result != 1,
                 "{}: the file is truncated or damaged after frame {}: {}; copy it again, or repair it with editcap",
                 path_, frames_, pcap_geterr(file_.get()));
  ++frames_;
  return CapturedFrame{{data, header->caplen}, header->caplen < header->len};
}

}  // namespace nicsim::capture
