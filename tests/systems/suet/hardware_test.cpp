#include <fmt/format.h>
#include <tlm_utils/simple_initiator_socket.h>

#include "config/quantity.h"
#include "platforms/builder/platform.h"
#include "systems/suet/node.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::xpu {
namespace {

using proto::suet::ReturnCode;
using software::xpu_address;

constexpr std::uint64_t kRegion_B = 32 * sim::kKiB;
constexpr unsigned kXpus = 4, kStranger = 3;

/// Sends random loads, stores and atomics to its own region in each other XPU, all at once. It works out what each must
/// give from a copy of those regions, so any that is carried out twice, out of order or in spite of its error shows.
class RandomCores {
 public:
  RandomCores(sim::Simulation& simulation, unsigned self, std::uint64_t seed)
      : socket(sc_core::sc_gen_unique_name("cores"), simulation.calendar,
               [this](sim::Payload& payload, sim::Time /*at*/) { check(static_cast<Transaction&>(payload)); }),
        self_(self),
        random_(seed, self),
        process_(simulation.calendar, [this] {
          for (int i = 0; i < 250; ++i) {
            issue();
          }
        }) {
    regions.fill(std::vector<std::uint8_t>(kRegion_B));
    process_.wake_at({});
  }

  sim::MemoryInitiator socket;
  std::array<std::vector<std::uint8_t>, kXpus> regions;
  unsigned unanswered = 0, wrong = 0;

 private:
  struct Transaction : sim::Payload {
    Transaction() { set_extension(&sideband); }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction() override { clear_extension(&sideband); }

    software::XpuSideband sideband;
    std::vector<std::uint8_t> data, expected;
    ReturnCode code = ReturnCode::ok;
  };

  void issue() {
    Transaction& transaction = transactions_.emplace_back();
    const auto peer = static_cast<unsigned>((self_ + 1 + random_.below(kXpus - 1)) % kXpus);
    const auto command = static_cast<tlm::tlm_command>(random_.below(3));
    std::uint64_t length_B = 1 + random_.below(random_.chance(0.9) ? 300 : proto::suet::kLongestTransaction_B);
    std::uint64_t offset_B = random_.below(kRegion_B - length_B);
    if (command == tlm::TLM_IGNORE_COMMAND) {
      transaction.sideband.atomic = {static_cast<sim::Atomic::Operation>(random_.below(20)),
                                     static_cast<sim::Atomic::Type>(random_.below(8)), random_.next(), random_.next()};
      transaction.sideband.fetches = random_.chance(0.5);
      length_B = transaction.sideband.atomic->size_B();
      offset_B = 8 * random_.below(4);
    }
    const bool is_outside = random_.chance(0.05);
    transaction.code = peer == kStranger || self_ == kStranger ? ReturnCode::bad_job
                       : is_outside                            ? ReturnCode::bad_address
                                                               : ReturnCode::ok;
    transaction.data.assign(length_B, static_cast<std::uint8_t>(random_.next()));
    transaction.expected = transaction.data;
    if (transaction.code == ReturnCode::ok) {
      carry_out(transaction, command, std::span(regions.at(peer)).subspan(offset_B, length_B));
    }
    sim::prepare(transaction, command, xpu_address(peer, ((is_outside ? kXpus : self_) * kRegion_B) + offset_B),
                 transaction.data);
    ++unanswered;
    socket.send(transaction, process_.now());
  }

  static void carry_out(Transaction& transaction, tlm::tlm_command command, std::span<std::uint8_t> memory) {
    if (command == tlm::TLM_WRITE_COMMAND) {
      std::ranges::copy(transaction.data, memory.begin());
    } else if (transaction.sideband.fetches) {
      std::ranges::copy(memory, transaction.expected.begin());
    }
    if (transaction.sideband.atomic) {
      transaction.sideband.atomic->apply(memory);
    }
  }

  void check(const Transaction& transaction) {
    --unanswered;
    wrong += transaction.sideband.code != transaction.code || transaction.data != transaction.expected ||
             transaction.is_response_ok() != (transaction.code == ReturnCode::ok);
  }

  unsigned self_;
  sim::Random random_;
  std::deque<Transaction> transactions_;
  sim::Process process_;
};

struct AllCores : sc_core::sc_module {
  AllCores(const sc_core::sc_module_name& name, platforms::Platform& platform, std::uint64_t seed) : sc_module(name) {
    for (sc_module* node : platform.node_modules()) {
      each.emplace_back(platform.simulation(), static_cast<unsigned>(each.size()), seed)
          .socket.bind(dynamic_cast<Node&>(*node).port().bus);
    }
  }

  std::deque<RandomCores> each;
};

std::string run_random_traffic(const std::string& settings, const std::string& fault, std::uint64_t seed) {
  const platforms::Design design("suet", sim::split("nodes=4 node3.xpu.job=9 xpu.memory_size=128KiB " + settings, ' '));
  platforms::Platform platform(design, {.seed = seed, .faults = {fault}});
  const AllCores cores("cores", platform, seed);
  const report::Results results = platform.run_until_idle([&] {
    return platforms::Headway{
        std::ranges::all_of(cores.each, [](const RandomCores& own) { return own.unanswered == 0; })};
  });
  std::string problems = results.error + fmt::to_string(fmt::join(results.faults_never_fired, ""));
  for (unsigned source = 0; source < kXpus; ++source) {
    problems += cores.each[source].wrong > 0 ? "a wrong response; " : "";
    for (unsigned target = 0; target < kXpus; ++target) {
      std::vector<std::uint8_t> memory(kRegion_B);
      dynamic_cast<Node&>(*platform.node_modules()[target]).port().memory.read({source * kRegion_B}, memory);
      problems += memory != cores.each[source].regions.at(target) ? "wrong memory; " : "";
    }
  }
  return problems + (results.counters.at("payloads_in_use") > 0 ? "something is still held" : "");
}

TEST_CASE("Under loss, each transaction takes effect once and in order, and one with an error not at all", "[slow]") {
  sim::Random random(4);
  for (std::uint64_t i = 0; i < test::property_cases(); ++i) {
    const bool is_link_alone = i % 4 < 2;
    std::string settings =
        std::string(i % 2 == 0 ? "suet.ack_mode=operation" : "suet.ack_mode=delivery") +
        (is_link_alone ? " suet.resend=false" : " link.llr.enabled=false link.cbfc.update_interval=5us");
    for (const char* choices :
         {"| suet.connections=dynamic", "| suet.encapsulation=udp", "| suet.window=2| suet.commands=1",
          "| suet.extension=16| suet.payload=8KiB", "| link.flow_control=pfc| link.cbfc.buffer=10KiB",
          "| xpu.response_buffer=20KiB| xpu.resend_buffer=10KiB", "| network.topology=leaf_spine"}) {
      settings += pick(random, choices);
    }
    const std::string fault =
        pick(random, is_link_alone ? "corrupt:rate=0.05|drop:rate=0.05|noise:rate=3e-6|reorder:rate=0.05"
                                   : "corrupt:rate=0.05|drop:rate=0.05|noise:rate=3e-6|corrupt:rate=0.05,fcs=good");
    INFO(settings << " --fault " << fault << " --seed " << i);
    REQUIRE(test::in_child([&] { return run_random_traffic(settings, fault, i); }).empty());
  }
}

/// Knows nothing of nicsim but where the other XPU's memory is.
struct PlainMaster : sc_core::sc_module {
  SC_HAS_PROCESS(PlainMaster);
  PlainMaster(const sc_core::sc_module_name& name, std::function<void(PlainMaster&)> its_program)
      : sc_module(name), program(std::move(its_program)) {
    SC_THREAD(run);
  }

  void run() { program(*this); }
  tlm::tlm_response_status transfer(tlm::tlm_command command, std::uint64_t address, std::span<std::uint8_t> data) {
    sim::Payload payload;
    sim::prepare(payload, command, address, data);
    sc_core::sc_time delay;
    socket->b_transport(payload, delay);
    wait(delay);
    return payload.get_response_status();
  }

  tlm_utils::simple_initiator_socket<PlainMaster, sim::kBusWidth_bits> socket{"socket"};
  std::function<void(PlainMaster&)> program;
};

TEST_CASE("A plain TLM initiator stores and loads 16,383 B, and is refused one more") {
  const platforms::Design design("suet", {});
  platforms::Platform platform(design, {});
  std::vector<std::uint8_t> stored(16384, 7);
  std::vector<std::uint8_t> loaded(16383);
  std::vector<tlm::tlm_response_status> statuses;
  PlainMaster idle("idle", [](PlainMaster& /*self*/) {});
  PlainMaster master("master", [&](PlainMaster& self) {
    statuses = {self.transfer(tlm::TLM_WRITE_COMMAND, xpu_address(1, 5), std::span(stored).first(16383)),
                self.transfer(tlm::TLM_READ_COMMAND, xpu_address(1, 5), loaded),
                self.transfer(tlm::TLM_WRITE_COMMAND, xpu_address(1, 5), stored),
                self.transfer(tlm::TLM_READ_COMMAND, xpu_address(2, 0), loaded)};
  });
  master.socket.bind(dynamic_cast<Node&>(*platform.node_modules()[0]).port().bus);
  idle.socket.bind(dynamic_cast<Node&>(*platform.node_modules()[1]).port().bus);
  CHECK(platform.run_until_idle([&] { return platforms::Headway{!statuses.empty()}; }).error.empty());
  CHECK(statuses == std::vector{tlm::TLM_OK_RESPONSE, tlm::TLM_OK_RESPONSE, tlm::TLM_BURST_ERROR_RESPONSE,
                                tlm::TLM_ADDRESS_ERROR_RESPONSE});
  CHECK(std::ranges::count(loaded, 7) == 16383);
}

}  // namespace
}  // namespace nicsim::xpu
