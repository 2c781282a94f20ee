// The whole of `nicsim`, with one more system: a parameter of each node, and a workload with an option of its own.
//
//   own_system run roce100 naps --naps 5 --set nap.time=2us

#include "config/params.h"
#include "platforms/cli/main.h"
#include "systems/system.h"
#include "workloads/kind.h"

using namespace nicsim;  // NOLINT(google-build-using-namespace)

namespace {

struct NapConfig {
  sim::Params params;
  sim::Time time = params.time({"time", "1us", "1ns..1ms", sim::Origin::assumed, "How long a core naps"});
};

constexpr workloads::Option kNaps{"naps", workloads::Option::Type::count, "10", "1..1000", "Naps to take"};

class Naps final : public workloads::Workload {
 public:
  explicit Naps(workloads::Order& order) : naps_(order.number(kNaps)), time_(order.facts.find<NapConfig>(0)->time) {}

  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0; }

  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    threads.emplace_back([this, &host] {
      while (samples_.size() < naps_) {
        const sim::Time start = host.cpu.now();
        host.cpu.sleep(time_);
        samples_.push_back(host.cpu.now() - start);
      }
    });
  }

  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override {
    rows.push_back({.iterations = naps_, .times = report::Times::of(samples_, 1)});
  }

 private:
  std::uint64_t naps_;
  sim::Time time_;
  std::vector<sim::Time> samples_;
};

const systems::System kSystem({"nap", "Cores that nap"}, sim::NodeKeys{[](const sim::Params& node) {
                                node.keep<NapConfig>(NapConfig{node.child("nap")});
                              }},
                              workloads::Kind{
                                  "naps", "How long a core's naps take", {kNaps}, workloads::construct<Naps>});

}  // namespace

int sc_main(int argc, char** argv) { return cli::main(argc, argv); }
