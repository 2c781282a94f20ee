#include <cstring>

#include "software/driver/kernel_driver.h"
#include "tests/support/effects.h"
#include "tests/support/pair.h"

namespace nicsim::test {
namespace {

std::string kernel_input(sim::Random& random, std::size_t length_B) {
  // It begins as a byte order mark does.
  std::string bytes = std::string("\xEF\xBB\xBF").substr(0, length_B);
  while (bytes.size() < length_B) {
    bytes += "ab\xFF"[random.below(3)];
  }
  write_file("in.bin", bytes);
  return bytes;
}

std::string with_words_raised(std::string bytes, std::uint32_t addend) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof addend) {
    const std::size_t length_B = std::min(sizeof addend, bytes.size() - at);
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[at], length_B);
    word += addend;
    std::memcpy(&bytes[at], &word, length_B);
  }
  return bytes;
}

/// A kernel whose `step` has this body, in which `call` is one that has just been read.
void build_stepper(const std::string& name, const std::string& body) {
  write_file(name + ".cpp", R"(#include "models/slot/kernel.h"
      using namespace nicsim::slot;
      struct Own : Kernel {
        Traits traits() const override { return {}; }
        bool step(Ports& ports) override {
          if (ports.calls.ready()) { words = ports.calls.read().arguments; state = 1; }
          const Transfer place{{}, {words[1] + words[3]}, 64, nicsim::proto::Key(words[2])};
          switch (state == 0 ? 0 : words[0]) {)" +
                                body + R"(}
          return false;
        }
        Arguments words{};
        int state = 0;
      };
      NICSIM_KERNEL(Own))");
  const Outcome built = shell(fmt::format("nicsim-kernel -o {0}.so {0}.cpp -O0", name));
  INFO(built.err);
  REQUIRE(built.status == 0);
}

TEST_CASE("The transform and the search equal a plain computation on each host link, with and without shortcuts",
          "[slow]") {
  for (std::uint64_t seed = 0; seed < property_cases() / 4; ++seed) {
    sim::Random random(seed);
    const std::string input = kernel_input(random, 1 + random.below(random.below(2) == 0 ? 200 : 20'000));
    const std::string platform = pick(random,
                                      "roce100|roce100 --memory gpu|opencapi|enzian|opencapi --fault "
                                      "link_error:node=0,rate=0.01|roce100 --set pcie.relaxed_ordering=true");
    const std::string command = fmt::format(
        "nicsim run {} --input in.bin --save out.bin -n 5 -t {} --set nic.slot.burst={} --set nic.slot.clock={} --set "
        "nic.slot.write_bursts={} --set nic.slot.calls={} --json kernel",
        platform, pick(random, "1|3"), pick(random, "64|512|4096"), pick(random, "250MHz|322.265625MHz|2GHz"),
        pick(random, "1|16"), pick(random, "1|16"));
    INFO(command);
    const Outcome transformed = shell(command + " transform --arguments 0x1020304");
    REQUIRE(transformed.status == 0);
    CHECK(transformed.total("payloads_in_use") == 0);
    CHECK((read_file(scratch() / "out.bin") == with_words_raised(input, 0x1020304)));
    CHECK((transformed.out == shell(command + " transform --arguments 0x1020304 --no-shortcuts").out));

    std::string ends((input.size() + 63) / 64 * 8, 0);
    unsigned matches = 0;
    for (std::size_t at = input.find("aba"); at != std::string::npos; at = input.find("aba", at + 1), ++matches) {
      ends[(at + 2) / 8] = static_cast<char>(ends[(at + 2) / 8] | 1 << (at + 2) % 8);
    }
    CHECK_CONTAINS(shell(command + " search --arguments text:aba").out, fmt::format("returned {} and", matches));
    CHECK((read_file(scratch() / "out.bin") == ends));
  }
}

TEST_CASE("A stream kernel runs at its slot's 64 B a cycle, unless the host link is slower") {
  const Outcome slow_slot = run("kernel copy -s 256KiB -n 8 --set nic.slot.clock=50MHz");
  CHECK(slow_slot.result("bw_avg_Gbps") == within(0.02, 64 * 8 * 0.05));
  CHECK(slow_slot.text("/results/0/bottleneck") == "node0.nic.slot0");
  const Outcome slow_link = run("kernel copy -s 256KiB -n 8 --set pcie.lanes=2");
  // Two lanes of Gen4. Each 256 B go up with a header and half a read request, and DLLPs take a little more.
  CHECK(slow_link.result("bw_avg_Gbps") == within(0.05, 0.95 * 2 * 16 * 128 / 130.0 * 256 / (256 + 24 + 12)));
  CHECK(slow_link.text("/results/0/bottleneck") == "node0.pcie");
  CHECK(run("kernel copy -s 1000 -n 3 --run-on host --host-rate 8Gbps").result("t_avg_us") == Approx(1));
}

TEST_CASE("A kernel's own DMA reaches its region and nothing else, and its mistakes are named", "[slow]") {
  build_stepper("own", R"(
      case 1:  // copies 64 B to 4 KiB further on
        if (state == 1) { ports.reads.write(place); state = 2; }
        if (!ports.read_data.ready()) break;
        { const Beat beat = ports.read_data.read();
          ports.writes.write({{}, place.address + 4096, 64, place.key});
          ports.write_data.write(beat);
          ports.returns.write({beat.has_failed ? Status::gave_up : Status::ok, beat.size_B});
          state = 0; }
        break;
      case 2: ports.read_data.read(); break;
      case 3: ports.reads.write(place); ports.reads.write(place); break;
      case 4: return true;
      case 5: ports.sends.write({}); break;
      case 6: ports.registers.at(99) = 1; break;
      case 7: { static int calls; ports.returns.write({Status::ok, std::uint64_t(++calls)}); state = 0; } break;
      case 8: break;)");
  sim::Random random(1);
  const std::string input = kernel_input(random, 200);
  const auto call = [](const std::string& mode, int offset_B = 0) {
    return shell(fmt::format(
        "nicsim run roce100 kernel own.so --input in.bin --save out.bin -n 2 -t 1 --arguments {},input,key,{}", mode,
        offset_B));
  };
  CHECK_CONTAINS(call("1", 5).out, "returned 64");
  CHECK((read_file(scratch() / "out.bin") == std::string(5, 0) + input.substr(5, 64) + std::string(4096 - 69, 0)));
  for (const auto& [outcome, problem] : {std::pair{call("1", 4096 - 63), "outside the caller's memory"},
                                         {call("1", 8192 - 63), "outside the caller's memory"},
                                         {call("2"), "'read_data' when it was not ready"},
                                         {call("3"), "'reads' twice in one step"},
                                         {call("4"), "in which it used no port"},
                                         {call("5"), "has no network"},
                                         {call("6"), "threw an exception"},
                                         {call("7"), "may not depend on timing"},
                                         {call("8"), "call 0 waits for the kernel to return"}}) {
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, problem);
  }
}

TEST_CASE("The kernel workload refuses what it cannot do, and says what to change") {
  write_file("text.so", "no library");
  write_file("mix.toml", "[[workload]]\nname = 'a'\nrun = 'boot'\n");
  for (const auto& [arguments, status, remedy] : std::to_array<std::tuple<const char*, int, const char*>>({
           {"roce100 kernel", 2, "KERNEL is missing"},
           {"roce100 kernel serach", 2, "one of copy, transform, search"},
           {"roce100 kernel text.so", 2, "nicsim-kernel"},
           {"roce100 kernel copy --arguments 1,-2", 2, "'-2' is neither"},
           {"roce100 kernel copy --host-rate 1Gbps", 2, "--run-on host"},
           {"roce100 kernel copy -s 1GiB", 2, "lower -s"},
           {"roce100 kernel copy -q 2", 2, "does not take --qp"},
           {"roce100 kernel copy --set nic.kernels=search", 2, "leave out nic.kernels"},
           {"roce100 write_bw --room 8", 2, "does not take --room"},
           {"roce100 scenario mix.toml", 2, "cannot be part of a scenario"},
           {"ernic kernel copy", 2, "an ERNIC has no kernels"},
           {"suet kernel copy", 2, "needs a platform with NICs"},
           {"roce100 kernel copy -s 100 --room 99", 1, "raise --room"},
           {"roce100 kernel search -s 100", 1, "change --arguments"},
       })) {
    const Outcome outcome = shell(fmt::format("nicsim run {}", arguments));
    INFO(arguments);
    CHECK(outcome.status == status);
    CHECK_CONTAINS(outcome.err, remedy);
  }
}

TEST_CASE("A slot refuses a wrong key and memory without the right, and works again after a reset in mid-call") {
  using software::KernelDriver;
  const report::Results results = Pair{.settings = {"nic.kernels=search,transform"}}.run([](End& end) {
    const verbs::Buffer& guarded = end.host.memory.allocate(4096);
    const verbs::MemoryRegion read_only = end.host.device.register_memory(guarded, proto::Access::kLocalRead);
    std::optional<KernelDriver> driver(std::in_place, end.host.device.driver(), 1);
    const auto post = [&](const proto::Segment& from, const proto::Segment& to) {
      driver->post({{0}, KernelDriver::memory_of(from), KernelDriver::memory_of(to)});
    };
    post(end.region.segment(0, 100), read_only.segment(0, 100));
    post({end.region.address, 100, read_only.key}, end.region.segment(200, 100));
    post(end.region.segment(3, 5000), end.region.segment(8191, 5000));
    driver->registers.write(proto::slot_registers::control(15), 42);
    CHECK(driver->registers.read(proto::slot_registers::control(15)) == 42);
    CHECK(std::vector{driver->wait().status, driver->wait().status, driver->wait().status} ==
          std::vector<std::uint16_t>{1, 1, 0});
    std::vector<std::uint8_t> found(100, 1);
    guarded.read(0, found);
    CHECK(found == std::vector<std::uint8_t>(100));
    CHECK(end.bytes(200, 100) == End::pattern(0, 200, 100));
    CHECK((end.bytes(8191, 5000) == End::pattern(0, 3, 5000)));

    for (int call = 0; call < 20; ++call) {
      post(end.region.segment(0, 30'000), end.region.segment(32'768, 30'000));
    }
    end.host.cpu.sleep(10us);
    end.host.device.reset();
    driver.emplace(end.host.device.driver(), 1);
    const verbs::MemoryRegion region = end.host.device.register_memory(end.buffer);
    post(region.segment(1, 100), region.segment(500, 100));
    CHECK(driver->wait().output_B == 100);
    CHECK(end.bytes(500, 100) == End::pattern(0, 1, 100));
  });
  CHECK(results.error.empty());
  CHECK(results.counters.at("payloads_in_use") == 0);
}

TEST_CASE("Every parameter of a slot takes effect", "[slow]") {
  write_file("slot.toml", "extends = 'roce100'\nnic.kernels = 'copy'\n");
  constexpr auto kSlotLoads = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"", "kernel copy -s 32KiB -n 4 -t 4"},
      {"", "kernel copy -s 128KiB -n 2 --set nic.slot.write_bursts=1 --set nic.slot.read_buffer=4KiB"},
  });
  check_effects("slot.toml", "/^nic.slot/", kSlotLoads);
}

}  // namespace
}  // namespace nicsim::test
