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

/// A span that so many others have followed is taken to have stopped growing.
constexpr std::size_t kNewerSpans = 1U << 17U;

struct Edge {
  Time at;
  Activity activity;
  int step;
};

}  // namespace

std::uint32_t Spans::block_of(const std::string& path) {
  const auto [found, is_new] = block_numbers_.try_emplace(path, static_cast<std::uint32_t>(blocks_.size()));
  if (is_new) {
    blocks_.push_back(path);
  }
  return found->second;
}

[[gnu::noinline]] bool Spans::is_wanted(Subject subject) const {
  return sink_ || std::ranges::any_of(readers_, [&](const Reader* reader) { return reader->reads(subject); });
}

SpanId Spans::keep(const Span& span) {
  // Nothing says that a span has stopped growing, so the sink gets it only after many others.
  const std::size_t kept = sink_ ? kNewerSpans : 0;
  const auto is_followed = [this](const Reader* reader) {
    return !reader->growing_.empty() && reader->growing_.front() == SpanId{first_id_};
  };
  for (; spans_.size() > kept && std::ranges::none_of(readers_, is_followed); ++first_id_) {
    if (const Span oldest = spans_.pop(); sink_ && oldest.subject) {
      sink_(oldest);
    }
  }
  if (static_cast<SpanId>(next_id()) == SpanId::none) {
    spans_.push({});  // ids wrap, and this one is taken
  }
  spans_.push(span);
  return static_cast<SpanId>(next_id() - 1);
}

[[gnu::noinline]] SpanId Spans::record(const Span& span) {
  const SpanId id = keep(span);
  for (Reader* reader : readers_) {
    if (reader->reads(span.subject)) {
      reader->follow(id);
    }
  }
  return id;
}

[[gnu::noinline]] void Spans::record_finished(const Span& span) {
  ensure(span.begin <= span.end, "a span ends before it begins");
  if (sink_) {
    keep(span);
  }
  for (Reader* reader : readers_) {
    if (reader->reads(span.subject)) {
      reader->take(span);
    }
  }
}

void Spans::flush() {
  for (std::size_t i = 0; sink_ && i < spans_.size(); ++i) {
    if (spans_[i].subject) {
      sink_(spans_[i]);
    }
  }
  sink_ = nullptr;
}

Span* Spans::find(SpanId id) {
  const std::uint32_t index = static_cast<std::uint32_t>(id) - first_id_;
  return index < spans_.size() ? &spans_[index] : nullptr;
}

[[gnu::noinline]] void Spans::extend(SpanId id, Time end) {
  if (Span* span = find(id)) {
    span->end = std::max(span->end, end);
  }
}

[[gnu::noinline]] void Spans::record_part(SpanId parent, Span span) {
  if (const Span* whole = find(parent)) {
    // The bytes of a request, a doorbell or a completion count towards that stage, and not as DMA.
    span.subject = span.activity == Activity::dma_transfer && whole->activity != Activity::dma ? whole->subject.aside()
                                                                                               : whole->subject;
    record_finished(span);
  }
}

[[gnu::noinline]] void Spans::share(SpanId id, std::uint32_t index) {
  Span* span = find(id);
  if (span != nullptr && span->subject.index == Subject::kNoRequest) {
    span->subject.index = index;
  } else if (span != nullptr) {
    Span copy = *span;
    copy.subject = {span->subject.queue, true, index};
    record(copy);
  }
}

[[gnu::noinline]] SpanId Spans::turn_aside(SpanId id) {
  // No reader wants what is aside.
  const Span* span = sink_ ? find(id) : nullptr;
  return span != nullptr ? record({span->begin, span->begin, span->subject.aside(), span->block, span->activity})
                         : SpanId::none;
}

Spans::Reader::Reader(Spans& spans, std::vector<Subject> queues) : spans_(spans), queues_(std::move(queues)) {
  spans.readers_.push_back(this);
  spans.is_on_ = true;
}

Spans::Reader::~Reader() {
  std::erase(spans_.readers_, this);
  spans_.is_on_ = spans_.sink_ || !spans_.readers_.empty();
}

bool Spans::Reader::reads(Subject subject) const {
  return !subject.is_aside && std::ranges::any_of(queues_, [&](Subject queue) { return queue.queue == subject.queue; });
}

void Spans::Reader::take(const Span& span) {
  constexpr std::size_t kFewStretches = 4096;
  if (span.end > span.begin) {
    stretches_.push_back({span.begin, span.end, span.activity});
  }
  if (stretches_.size() > kFewStretches + (2 * flat_count_)) {
    flatten();
  }
}

void Spans::Reader::follow(SpanId id) {
  growing_.push(id);
  if (growing_.size() > kNewerSpans) {
    take(*spans_.find(growing_.front()));
    let_go_of_oldest();
  }
}

void Spans::Reader::flatten() {
  std::vector<Edge> edges;
  edges.reserve(2 * stretches_.size());
  for (const Stretch& stretch : stretches_) {
    edges.push_back({stretch.begin, stretch.activity, +1});
    edges.push_back({stretch.end, stretch.activity, -1});
  }
  std::ranges::sort(edges, {}, &Edge::at);
  stretches_.clear();
  std::array<int, kStageOfActivity.size()> active{};
  Time at{};
  for (const Edge& edge : edges) {
    const auto* first = std::ranges::find_if(active, [](int count) { return count > 0; });
    if (edge.at > at && first != active.end()) {
      const auto activity = static_cast<Activity>(first - active.begin());
      if (stretches_.empty() || stretches_.back().end != at || stretches_.back().activity != activity) {
        stretches_.push_back({at, at, activity});
      }
      stretches_.back().end = edge.at;
    }
    at = edge.at;
    active.at(static_cast<std::size_t>(edge.activity)) += edge.step;
  }
  flat_count_ = stretches_.size();
}

Spans::Attribution Spans::Reader::attribute(Time begin, Time end) {
  for (const SpanId id : growing_) {
    take(*spans_.find(id));
  }
  while (!growing_.empty() && spans_.find(growing_.front())->end <= end) {
    let_go_of_oldest();
  }
  flatten();
  Attribution result{.unexplained = end - begin};
  for (const Stretch& stretch : stretches_) {
    const Time inside = std::max(Time{}, std::min(stretch.end, end) - std::max(stretch.begin, begin));
    result.stages.at(static_cast<std::size_t>(kStageOfActivity.at(static_cast<std::size_t>(stretch.activity)))) +=
        inside;
    result.unexplained -= inside;
  }
  std::erase_if(stretches_, [&](const Stretch& stretch) { return stretch.end <= end; });
  flat_count_ = stretches_.size();
  return result;
}

}  // namespace nicsim::sim
