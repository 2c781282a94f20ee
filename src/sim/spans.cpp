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

[[gnu::noinline]] SpanId Spans::record(const Span& span) {
  ensure(span.begin <= span.end, "a span ends before it begins");
  // Nothing says that a span has stopped growing, so the sink gets it only after many others.
  const std::size_t kept = sink_ ? 1U << 17U : 0;
  const auto is_unread = [this](const Reader* reader) { return reader->next_id_ == first_id_; };
  for (; spans_.size() > kept && std::ranges::none_of(readers_, is_unread); ++first_id_) {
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
    record(span);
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
  const Span* span = find(id);
  return span != nullptr ? record({span->begin, span->begin, span->subject.aside(), span->block, span->activity})
                         : SpanId::none;
}

Spans::Reader::Reader(Spans& spans, std::vector<Subject> queues)
    : spans_(spans), queues_(std::move(queues)), next_id_(spans.next_id()) {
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

Spans::Attribution Spans::Reader::attribute(Time begin, Time end) {
  std::vector<Edge> edges{{end, Activity::completion, 0}};
  for (std::uint32_t id = next_id_; id != spans_.next_id(); ++id) {
    if (const Span& span = *spans_.find(SpanId{id}); reads(span.subject) && span.end > begin && span.begin < end) {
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

  for (; next_id_ != spans_.next_id(); ++next_id_) {
    Span& span = *spans_.find(SpanId{next_id_});
    if (reads(span.subject) && span.end > end) {
      break;
    }
    // A sink keeps it longer, and its later parts must not count because of that.
    span.subject.is_aside = reads(span.subject) || span.subject.is_aside;
  }
  return result;
}

}  // namespace nicsim::sim
