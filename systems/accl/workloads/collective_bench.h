#pragma once

#include "analysis/limit_finder.h"
#include "systems/accl/software/communicator.h"
#include "systems/accl/workloads/content.h"
#include "workloads/workload.h"

namespace nicsim::accl {

/// `allreduce` and its kin. Every node is a rank, and makes one call after another.
class CollectiveBench final : public workloads::Workload {
 public:
  struct Setup {
    proto::accl::Rank ranks = 0;
    /// A row for each, and so many iterations of it.
    std::vector<proto::accl::Call> calls{};
    std::vector<std::uint64_t> iterations{};
    std::uint64_t warm_up = 0;
    software::MemoryKind memory{};
    bool verify = false;
    bool uses_tcp = false;
    verbs::QpAttributes attributes{};
  };

  explicit CollectiveBench(Setup setup)
      : setup_(std::move(setup)), content_(setup_.ranks), communicators_(setup_.ranks), buffers_(setup_.ranks) {}

  [[nodiscard]] std::size_t sizes() const override { return setup_.calls.size(); }
  [[nodiscard]] bool warms_up() const override { return setup_.warm_up > 0; }
  [[nodiscard]] bool is_on(unsigned /*node*/) const override { return true; }
  void set_up(software::Host& host) override;
  void connect(software::Host& host) override { communicators_[host.node]->connect(communicators_, setup_.attributes); }
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override { communicators_[host.node]->drain(); }
  void report(software::Host& host, std::vector<report::Row>& rows) override;

 private:
  struct Buffers {
    const software::Buffer* source = nullptr;
    const software::Buffer* result = nullptr;
    verbs::MemoryRegion source_region, result_region;
    std::uint64_t edition = 0;
  };

  void run(software::Host& host);
  void finish(const sim::Scope& scope, sim::Time now);
  void add_own_remedies(bool has_timed_out);

  Setup setup_;
  CollectiveContent content_;
  std::vector<std::unique_ptr<software::Communicator>> communicators_;
  std::vector<Buffers> buffers_;
  std::size_t row_ = 0;
  unsigned ranks_running_ = 0;
  /// The calls of each rank in this round, and the most that any has begun.
  std::uint64_t calls_ = 0, calls_begun_ = 0;
  analysis::LimitFinder limit_;
  sim::Time elapsed_{};
  report::Bottleneck bottleneck_;
};

}  // namespace nicsim::accl
