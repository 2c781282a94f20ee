#include "sim/spans.h"

#include <algorithm>
#include <vector>

#include "sim/error.h"

namespace nicsim::sim {
namespace {

constexpr std::array kStageOfActivity = {Stage::wire,        Stage::dma,      Stage::mac,     Stage::transport,
                                         Stage::translation, Stage::dma,      Stage::fetch,   Stage::transport,
                                         Stage::mac,         Stage::doorbell, Stage::posting, Stage::completion};
static_assert(kStageOfActivity.size() == static_cast<std::size_t>(Activity::completion) + 1);

struct Edge {
  Time at;
  Activity activity;
  int step;
};

}  // namespace

SpanId Spans::record(Activity activity, Time begin, Time end) {
  ensure(begin <= end, "a span ends before it begins");
  if (static_cast<SpanId>(first_id_ + spans_.size()) == SpanId::none) {
    spans_.push({});  // ids wrap, and this one is taken
  }
  spans_.push({begin, end, activity});
  return static_cast<SpanId>(first_id_ + spans_.size() - 1);
}

Spans::Span* Spans::find(SpanId id) {
  const std::uint32_t index = static_cast<std::uint32_t>(id) - first_id_;
  return index < spans_.size() ? &spans_[index] : nullptr;
}

void Spans::extend_recorded(SpanId id, Time end) {
  if (Span* span = find(id)) {
    span->end = std::max(span->end, end);
  }
}

void Spans::add_recorded_transfer(SpanId parent, Time begin, Time end) {
  if (const Span* span = find(parent); span != nullptr && span->activity == Activity::dma) {
    record(Activity::dma_transfer, begin, end);
  }
}

Spans::Attribution Spans::attribute(Time begin, Time end) {
  std::vector<Edge> edges{{end, Activity::completion, 0}};
  for (std::size_t i = 0; i < spans_.size(); ++i) {
    if (const Span& span = spans_[i]; span.end > begin && span.begin < end) {
      edges.push_back({std::max(span.begin, begin), span.activity, +1});
      edges.push_back({std::min(span.end, end), span.activity, -1});
    }
  }
  std::ranges::sort(edges, {}, &Edge::at);

  Attribution result;
  std::array<int, kStageOfActivity.size()> active{};
  Time at = begin;
  for (const Edge& edge : edges) {
    const auto first =
        static_cast<std::size_t>(std::ranges::find_if(active, [](int n) { return n > 0; }) - active.begin());
    (first == active.size() ? result.unexplained
                            : result.stages.at(static_cast<std::size_t>(kStageOfActivity.at(first)))) += edge.at - at;
    at = edge.at;
    active.at(static_cast<std::size_t>(edge.activity)) += edge.step;
  }

  for (; !spans_.empty() && spans_.front().end <= end; ++first_id_) {
    spans_.pop();
  }
  return result;
}

}  // namespace nicsim::sim
