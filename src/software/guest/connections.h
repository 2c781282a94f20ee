#pragma once

#include <optional>

#include "software/guest/verbs.h"

namespace nicsim::guest {

/// An rdma_cm_id.
struct Connection {
  rdma_cm_id visible{};
  Handle handle{};
  /// It has a channel of its own, and each call waits for its event.
  bool is_synchronous = false;
  ibv_sa_path_rec path{};
  /// What the peer asked for, if this is the passive side.
  rdma_conn_param requested{};
  /// From rdma_create_ep, for the QPs of a listener's connections.
  std::optional<ibv_qp_init_attr> child_qp{};
};

inline Handle handle_of(const rdma_cm_id* id) { return reinterpret_cast<const Connection*>(id)->handle; }

/// One context for each NIC, which all ids share.
ibv_context* shared_context(unsigned nic);
/// Returns an error number.
int move_qp(rdma_cm_id* id, ibv_qp_state state);

}  // namespace nicsim::guest
