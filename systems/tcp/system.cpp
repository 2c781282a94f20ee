#include "systems/system.h"

#include "systems/tcp/formats/frame_format.h"
#include "systems/tcp/offload.h"
#include "systems/tcp/software/driver.h"
#include "systems/tcp/workloads/kinds.h"

namespace nicsim::tcp {
namespace {

const systems::System kSystem({"tcp", "EasyNet: a TCP/IP engine beside the RoCE engine", 90},
                              link::FrameFormat{proto::tcp::classify, proto::tcp::sight}, nic::OffloadKind{read_config},
                              byte_streams::Driver{.bring_up = software::bring_up_tcp,
                                                   .address_of = software::tcp_address_of},
                              workload_kinds());

}  // namespace
}  // namespace nicsim::tcp
