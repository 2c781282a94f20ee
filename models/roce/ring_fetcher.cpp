#include "models/roce/ring_fetcher.h"

namespace nicsim::roce {

RingFetcher::RingFetcher(const sim::Scope& scope, const Config& config, DmaPort& port,
                         std::function<void(RingId, proto::ConstBytes, sim::SpanId)> deliver)
    : scope_(scope),
      fetch_B_(config.fetch_B),
      clock_(config.clock),
      decode_cycles_(config.decode_cycles),
      deliver_(std::move(deliver)),
      dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_reply(ticket, reply); }),
      issue_(scope.rate("fetch_stage", "nic.packet_cycles nic.clock --post_list"), clock_, {1}, config.packet_cycles),
      fetches_(scope.window("fetches", sim::WindowDepth::buffer, "nic.fetches nic.push_size --post_list"),
               config.fetches, scope.gauge("fetches", "reads", config.fetches, 64)) {}

RingFetcher::RingId RingFetcher::add(const Shape& shape, std::uint32_t first_index) {
  prefetched_.grow(std::uint64_t{shape.window} * shape.unit_B);
  rings_.push_back({shape, first_index, first_index, first_index});
  return static_cast<RingId>(rings_.size() - 1);
}

void RingFetcher::ring_doorbell(RingId id, std::uint32_t posted) {
  rings_[id].posted = posted;
  ask_for_turn(id);
}

void RingFetcher::push(RingId id, proto::ConstBytes unit) {
  HostRing& ring = rings_[id];
  const bool is_next = ring.posted++ == ring.fetched && ring.fetches_in_flight == 0;
  if (!is_next || ring.fetched - ring.consumed == ring.shape.window || unit.size() != ring.shape.unit_B) {
    ask_for_turn(id);
    return;
  }
  ++ring.fetched;
  show_prefetched(ring, 1);
  ++push_count_;
  const sim::Time now = scope_.now();
  const Fetch& pushed =
      pushed_.push({id, ring.generation, scope_.buffers().take(unit.size()), 0, clock_.edge_after(now, decode_cycles_),
                    scope_.spans().open(sim::Activity::fetch, scope_.subject(ring.shape.qp), now)});
  std::ranges::copy(unit, pushed.buffer->bytes().begin());
  process_.wake_at(pushed.decoded_at);
}

void RingFetcher::consume(RingId id, std::uint32_t units) {
  rings_[id].consumed += units;
  show_prefetched(rings_[id], -std::int64_t{units});
  ask_for_turn(id);
}

void RingFetcher::discard(RingId id) {
  HostRing& ring = rings_[id];
  show_prefetched(ring, -std::int64_t{ring.fetched - ring.consumed});
  ring.fetched = ring.consumed = ring.posted;
  ++ring.generation;
}

void RingFetcher::discard_all() {
  for (RingId id = 0; id < rings_.size(); ++id) {
    discard(id);
  }
}

// A ring that has a backlog waits until a whole batch fits, so that it does not fetch a unit at a time.
std::uint32_t RingFetcher::units_to_fetch(const HostRing& ring) const {
  const Shape& shape = ring.shape;
  const std::uint32_t batch = std::max(1U, std::min(fetch_B_ / shape.unit_B, shape.window / 2));
  const std::uint32_t units = std::min({ring.posted - ring.fetched, batch, shape.depth - (ring.fetched % shape.depth)});
  return ring.fetched - ring.consumed + units <= shape.window ? units : 0;
}

void RingFetcher::ask_for_turn(RingId id) {
  if (units_to_fetch(rings_[id]) > 0) {
    arbiter_.request(id);
    process_.wake();
  }
}

void RingFetcher::issue(RingId id) {
  HostRing& ring = rings_[id];
  const std::uint32_t units = units_to_fetch(ring);
  if (units == 0) {
    return;
  }
  const Shape& shape = ring.shape;
  const sim::Time now = scope_.now();
  const std::uint32_t ticket = fetches_.next_ticket();
  Fetch& fetch = fetches_.push({id, ring.generation, scope_.buffers().take(std::size_t{units} * shape.unit_B)}, now);
  fetch.span =
      shape.qp != 0 ? scope_.spans().open(sim::Activity::fetch, scope_.subject(shape.qp), now) : sim::SpanId::none;
  const sim::BusAddress address = shape.base + (std::uint64_t{ring.fetched % shape.depth} * shape.unit_B);
  fetch.parts_missing =
      dma_.read(issue_.enter(now), ticket, address, fetch.buffer->bytes(), fetch.buffer, {fetch.span});
  ++ring.fetches_in_flight;
  ++fetch_count_;
  ring.fetched += units;
  show_prefetched(ring, units);
  ask_for_turn(id);
}

void RingFetcher::on_reply(std::uint32_t ticket, const ports::HostReply& reply) {
  require_success(scope_, reply);
  if (Fetch& fetch = fetches_.at(ticket); --fetch.parts_missing == 0) {
    fetch.decoded_at = clock_.edge_after(scope_.now(), decode_cycles_);
    process_.wake_at(fetch.decoded_at);
  }
}

void RingFetcher::deliver(const Fetch& fetch) {
  scope_.spans().extend(fetch.span, scope_.now());
  if (fetch.generation == rings_[fetch.ring].generation) {
    deliver_(fetch.ring, fetch.buffer->bytes(), fetch.span);
  }
}

void RingFetcher::run() {
  while (!pushed_.empty() && process_.reached(pushed_.front().decoded_at)) {
    deliver(pushed_.pop());
  }
  while (!fetches_.empty() && process_.reached(fetches_.front().decoded_at)) {
    --rings_[fetches_.front().ring].fetches_in_flight;
    deliver(fetches_.pop(scope_.now()));
  }
  while (!arbiter_.idle() && !fetches_.full() && process_.reached(issue_.free_at())) {
    issue(arbiter_.grant());
  }
}

}  // namespace nicsim::roce
