// An output replaces only an earlier output of its own kind, and a refused run touches nothing.

#include <fmt/format.h>

#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

struct OutputOption {
  const char* command;
  const char* option;
};

constexpr auto kOutputOptions = std::to_array<OutputOption>({
    {"nicsim run my.toml write_bw -n 2", "--pcap"},
    {"nicsim run my.toml write_bw -n 2", "--trace"},
    {"nicsim run my.toml write_bw -n 2", "--vcd"},
    {"nicsim run my.toml boot", "--register-log"},
    {"nicsim run my.toml kernel copy -n 1 -s 100", "--save"},
    {"nicsim exec my.toml --on node0 'guest_O2 clocks'", "--record"},
});

constexpr const char* kOwnPlatform = "extends = \"roce100\"\n";

/// The name, size, time and checksum of everything in the folder `work`.
std::string snapshot_of_work() {
  return shell("find work -type d -printf '%p\\n' -o -printf '%p %s %T@ ' -exec cksum {} ';' | sort").out;
}

TEST_CASE("No output replaces a platform file, or an output of another kind", "[slow]") {
  write_file("my.toml", kOwnPlatform);
  for (std::size_t i = 0; i < kOutputOptions.size(); ++i) {
    const auto& [command, option] = kOutputOptions.at(i);
    INFO(option);
    const Outcome refused = shell(fmt::format("{} {} my.toml", command, option));
    CHECK(refused.status == 2);
    CHECK_CONTAINS(refused.err, "my.toml is already there");
    CHECK(read_file(scratch() / "my.toml") == kOwnPlatform);

    REQUIRE(shell(fmt::format("{} {} own{}", command, option, i)).status == 0);
    const std::string first = read_file(scratch() / fmt::format("own{}", i));
    CHECK(shell(fmt::format("{} {} own{}", command, option, i)).status == 0);
    CHECK((read_file(scratch() / fmt::format("own{}", i)) == first));
    if (i > 0) {
      CHECK(shell(fmt::format("{} {} own{}", command, option, i - 1)).status == 2);
    }
  }
  CHECK(shell("ls | grep -c partial").out == "0\n");
}

TEST_CASE("A capture of real traffic, an edited output and a kernel's input are the user's own") {
  shell(fmt::format("cp {}/traces/softroce/uc_ipv4.pcap real.pcap", NICSIM_SOURCE_DIR));
  CHECK(shell("nicsim run roce100 write_bw -n 2 --pcap real.pcap").status == 2);
  const std::string save = "nicsim run roce100 kernel transform -n 1 --save saved.bin";
  REQUIRE(shell(save + " -s 128").status == 0);
  CHECK_CONTAINS(shell(save + " --input ./saved.bin").err, "that is the input");
  CHECK(shell("echo mine >> saved.bin; " + save).status == 2);
  CHECK(std::filesystem::file_size(scratch() / "saved.bin") == 128 + 5);
}

TEST_CASE("A refused run leaves every file and folder as it was", "[slow]") {
  const std::string run = "cd work; nicsim run roce100 write_bw -n 2 ";
  REQUIRE(
      shell("mkdir work; " + run + "--pcap old.pcap --trace old.json --vcd old.vcd --out old; touch empty").status ==
      0);
  const std::string before = snapshot_of_work();
  for (const char* outputs : {"--pcap old.pcap --trace old.json --vcd old.vcd",
                              "--pcap new.pcap --trace empty --out new/deep", "--out new --vcd new/run.vcd"}) {
    for (const char* mistake :
         {"--trace-blocks nowhere", "--fault pcie_error:node=0,device=nic7,tlp=1", "--register-log no/log"}) {
      INFO(outputs << ' ' << mistake);
      CHECK(shell(fmt::format("{}{} {}", run, outputs, mistake)).status == 2);
      CHECK(snapshot_of_work() == before);
    }
  }
  for (const char* save : {"new/results.json --out new", "no/folder", "twice --pcap twice"}) {
    INFO(save);
    CHECK(shell(fmt::format("cd work; nicsim run roce100 kernel copy -n 1 -s 64 --save {}", save)).status == 2);
    CHECK(snapshot_of_work() == before);
  }
  for (const char* clash : {"--pcap twice --vcd ./twice", "--out new --trace new/results.json", "--pcap old"}) {
    INFO(clash);
    CHECK(shell(run + clash).status == 2);
    CHECK(snapshot_of_work() == before);
  }
}

TEST_CASE("The folder of --out replaces none of the user's files", "[slow]") {
  const std::string flows = "1\n0 1 3 1000 0\n";
  write_file("flows.csv", flows);
  CHECK_CONTAINS(shell("nicsim run roce100 flows flows.csv --out .").err, "flows.csv is already there");
  CHECK(shell("nicsim run roce100 write_bw -n 2 --out .").status == 0);
  CHECK(read_file(scratch() / "flows.csv") == flows);
  for (int round = 0; round < 2; ++round) {
    CHECK(shell("nicsim run roce100 flows flows.csv --out own").status == 0);
  }
  for (const char* name : {"fingerprint", "results.csv", "results.json", "report.html", "storage.csv", "flows.csv"}) {
    INFO(name);
    const Outcome refused =
        shell(fmt::format("rm -rf copy; cp -r own copy; echo mine > copy/{0}; nicsim run roce100 flows flows.csv --out "
                          "copy; echo $?; cat copy/{0}",
                          name));
    CHECK(refused.out == "2\nmine\n");
  }
}

TEST_CASE("An output is written through a link or a FIFO", "[slow]") {
  write_file("my.toml", kOwnPlatform);
  for (const auto& [command, option] : kOutputOptions) {
    INFO(option);
    // The second run through the link replaces what the first made.
    const Outcome outcome =
        shell(fmt::format("rm -f plain link target fifo; ln -s target link; mkfifo fifo; timeout 60 cat fifo > piped & "
                          "for file in plain link link fifo; do {} {} $file || exit; done; wait; "
                          "test -L link && test -p fifo && cmp plain target && cmp plain piped",
                          command, option));
    INFO(outcome.err);
    CHECK(outcome.status == 0);
  }
}

TEST_CASE("Ctrl-C of a rerun keeps the finished results and the finished capture", "[slow]") {
  const std::string run = "nicsim run roce100 write_bw -s 1MiB -n 60 --out done --pcap done.pcap";
  REQUIRE(shell(run).status == 0);
  const std::string before = shell("cksum done/* done.pcap").out;
  // The run cannot end before it is interrupted, because nobody reads the rest of its trace until then.
  const Outcome stopped = shell("mkfifo trace; timeout 200 " + run +
                                " --trace trace & { head -c 1 && kill -INT $! && cat; } < trace > read; wait $!");
  CHECK(stopped.status == 130);
  CHECK_CONTAINS(stopped.err, "done keeps the results of the earlier run");
  CHECK_CONTAINS(stopped.err, "done.incomplete.pcap");
  CHECK(shell("cksum done/* done.pcap").out == before);
  CHECK(std::filesystem::file_size(scratch() / "done.incomplete.pcap") <
        std::filesystem::file_size(scratch() / "done.pcap"));
}

}  // namespace
}  // namespace nicsim::test
