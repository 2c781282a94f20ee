#pragma once

#include <memory>

#include "models/nic/offload.h"

namespace nicsim::nic {

/// The usual OffloadConfig: the parameters are one `Config`, and the offload is `Built(config, parts)`. A `Config`
/// whose parameters may not fit together has a `check`, which takes the link's configuration if it needs that.
template <class Built, class Config>
class OffloadOf final : public OffloadConfig {
 public:
  explicit OffloadOf(const Config& config) : config_(config) {}

  void check(const link::Config& link) const override {
    if constexpr (requires { config_.check(link); }) {
      config_.check(link);
    } else if constexpr (requires { config_.check(); }) {
      config_.check();
    }
  }
  [[nodiscard]] std::unique_ptr<Offload> build(Parts& parts) const override {
    return std::make_unique<Built>(config_, parts);
  }

 private:
  const Config& config_;
};

/// Switches the offload on, as the result of `OffloadKind::read`. Workloads then find `config` by its type.
template <class Built, class Config>
const OffloadConfig* keep_offload(const sim::Params& node, Config config) {
  return &node.keep<OffloadOf<Built, Config>>(node.keep<Config>(std::move(config)));
}

}  // namespace nicsim::nic
