#include "systems/centaur/software/driver.h"

#include <numeric>

#include "sim/fail_if.h"

namespace nicsim::software {

namespace fpga = proto::centaur;

CentaurDriver::CentaurDriver(Driver& driver, std::vector<std::string> slots, sim::Time join_interval)
    : registers(driver.machine.cpu, driver.bar + fpga::kRange.base),
      space{{}, 0, MemoryKind::host, &driver.machine.host_memory, fpga::kSharedPage_B},
      driver_(driver),
      cpu_(driver.machine.cpu),
      slots_(std::move(slots)),
      join_interval_(join_interval) {
  allocate(fpga::kMostSlots * fpga::kQueue_B);
  registers.write(fpga::kEnable, 1);
}

std::uint64_t CentaurDriver::allocate(std::uint64_t size_B) {
  sim::fail_if(size_B > (fpga::kSharedPages * fpga::kSharedPage_B) - used_B_,
               "Centaur's shared space of 4 GiB is full");
  const std::uint64_t address = std::exchange(used_B_, used_B_ + sim::round_up<std::uint64_t>(size_B, sim::kPage_B));
  while (space.size_B < used_B_) {
    const DmaMemory page = driver_.allocate_dma(fpga::kSharedPage_B);
    space.pages.push_back(page.location);
    space.size_B += fpga::kSharedPage_B;
    registers.write(fpga::kAddPage, page.bus.value);
    // A job in memory could pass that write.
    static_cast<void>(registers.read(fpga::kAddPage));
  }
  return address;
}

template <class Layout>
void CentaurDriver::store(sim::VirtualAddress address, const Layout& value) {
  has_stored_ = true;
  space.write(address.value, proto::bytes_of(value));
  driver_.machine.touch({space.locate(address.value).value, sizeof value});
}

void CentaurDriver::at_work(const std::function<void()>& work) {
  ++busy_threads_;
  work();
  --busy_threads_;
}

bool CentaurDriver::is_stuck() {
  if (busy_threads_ > 0) {
    return false;
  }
  bool is_fpga_stuck = false;
  at_work([&] {
    if (std::exchange(has_stored_, false)) {
      registers.write(fpga::kStuck, 1);
    }
    is_fpga_stuck = registers.read(fpga::kStuck) != 0;
  });
  return is_fpga_stuck && busy_threads_ == 0 && !has_stored_ &&
         std::ranges::none_of(awaited_, [](const auto* is_ready) { return (*is_ready)(); });
}

void CentaurDriver::await(std::string_view what, const std::function<bool()>& is_ready) {
  // It looks seldom, so that the looks take nothing from a measurement. The verdict does not depend on this time.
  constexpr std::chrono::milliseconds kBetweenLooks(5);
  const auto entry = awaited_.insert(awaited_.end(), &is_ready);
  for (sim::Time looked_at = cpu_.now(); !is_ready(); cpu_.sleep(join_interval_)) {
    if (cpu_.now() - looked_at > kBetweenLooks) {
      sim::fail_if(is_stuck(), "nothing can move: it waits for {}, and Centaur's slots are at rest", what);
      looked_at = cpu_.now();
    }
  }
  awaited_.erase(entry);
}

void CentaurDriver::create(const std::string& its_operator, const fpga::JobEntry& job) {
  const auto queue = static_cast<unsigned>(std::ranges::find(slots_, its_operator) - slots_.begin());
  sim::fail_if(queue == slots_.size() || unjoined_++ == fpga::kQueueEntries,
               "an FThread needs a slot with its operator, {}, and at most {} may be unjoined", its_operator,
               fpga::kQueueEntries);
  at_work([this] { cpu_.work(driver_.machine.costs.post, sim::Activity::posting); });
  std::uint64_t& count = created_.at(queue);
  store({job.status_address}, fpga::StatusLine{.state = fpga::StatusLine::State::scheduled});
  store(fpga::queue_of(queue).data() + (count % fpga::kQueueEntries * sizeof job), job);
  store(fpga::queue_of(queue).producer(), fpga::Index{++count});
}

fpga::StatusLine CentaurDriver::join(std::uint64_t status_address) {
  fpga::StatusLine line;
  await("an FThread",
        [&] { return (line = load<fpga::StatusLine>({status_address})).state == fpga::StatusLine::State::done; });
  --unjoined_;
  return line;
}

void CentaurDriver::feed(const StreamEnd& ring, proto::ConstBytes bytes) {
  const fpga::Ring lines{ring.address};
  sim::for_each_piece(0, bytes.size(), sim::kPage_B, [&](std::size_t done_B, std::size_t piece_B) {
    await("room in a ring",
          [&] { return done_B + piece_B - load<fpga::Index>(lines.consumer()).count <= ring.length_B; });
    at_work([&] { cpu_.copy(piece_B); });
    const std::uint64_t address = lines.data().value + (done_B % ring.length_B);
    space.write(address, bytes.subspan(done_B, piece_B));
    driver_.machine.touch({space.locate(address).value, piece_B});
    store(lines.producer(), fpga::Index{done_B + piece_B});
  });
  store(lines.producer(), fpga::Index{bytes.size(), fpga::Index::State::closed});
}

std::vector<std::uint8_t> CentaurDriver::collect(const StreamEnd& ring, std::uint64_t most_B) {
  const fpga::Ring lines{ring.address};
  std::vector<std::uint8_t> bytes;
  for (fpga::Index produced; produced.state == fpga::Index::State::open || bytes.size() < produced.count;) {
    const std::uint64_t done_B = bytes.size();
    await("data in a ring", [&] {
      produced = load<fpga::Index>(lines.producer());
      return produced.count > done_B || produced.state != fpga::Index::State::open;
    });
    sim::fail_if(produced.count > most_B, "the pipeline gives software more than the {} B that it has room for",
                 most_B);
    const std::uint64_t piece_B = sim::length_to_boundary(done_B, produced.count - done_B, sim::kPage_B);
    bytes.resize(done_B + piece_B);
    space.read(lines.data().value + (done_B % ring.length_B), std::span(bytes).subspan(done_B));
    at_work([&] { cpu_.copy(piece_B); });
    store(lines.consumer(), fpga::Index{bytes.size()});
  }
  return bytes;
}

std::vector<std::uint32_t> place_pipeline(std::span<const std::string> slots, std::span<const std::string> stages) {
  std::vector<std::uint32_t> order(slots.size()), best;
  std::iota(order.begin(), order.end(), 0U);
  int most_in_a_row = -1;
  for (bool has_more = stages.size() <= slots.size(); has_more; has_more = std::ranges::next_permutation(order).found) {
    bool fits = true;
    int in_a_row = 0;
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      fits = fits && slots[order[stage]] == stages[stage];
      in_a_row += stage > 0 && order[stage] == order[stage - 1] + 1 ? 1 : 0;
    }
    if (fits && in_a_row > most_in_a_row) {
      most_in_a_row = in_a_row;
      best.assign(order.begin(), order.begin() + std::ssize(stages));
    }
  }
  return best;
}

}  // namespace nicsim::software
