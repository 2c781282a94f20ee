// The calls that would reach a real device. This file sees none of their declarations.

#include "software/guest/refusal.h"

using nicsim::guest::refuse;

// clang-format off
#define FAILS_WITH_NULL(name) extern "C" void* name() { return refuse(#name); }
#define FAILS_WITH_NUMBER(name) extern "C" int name() { return refuse(#name); }
#define FAILS_WITH_MINUS_ONE(name) extern "C" int name() { return refuse(#name), -1; }
// clang-format on

FAILS_WITH_NULL(ibv_import_device)
FAILS_WITH_NULL(ibv_import_dm)
FAILS_WITH_NULL(ibv_import_mr)
FAILS_WITH_NULL(ibv_import_pd)
FAILS_WITH_NULL(ibv_reg_dmabuf_mr)
FAILS_WITH_NULL(efadv_create_cq)
FAILS_WITH_NULL(efadv_create_driver_qp)
FAILS_WITH_NULL(efadv_create_qp_ex)
FAILS_WITH_NULL(mlx5dv_alloc_dm)
FAILS_WITH_NULL(mlx5dv_create_cq)
FAILS_WITH_NULL(mlx5dv_create_mkey)
FAILS_WITH_NULL(mlx5dv_create_qp)
FAILS_WITH_NULL(mlx5dv_create_wq)
FAILS_WITH_NULL(mlx5dv_devx_alloc_uar)
FAILS_WITH_NULL(mlx5dv_devx_obj_create)
FAILS_WITH_NULL(mlx5dv_devx_umem_reg)
FAILS_WITH_NULL(mlx5dv_get_vfio_device_list)
FAILS_WITH_NULL(mlx5dv_open_device)
FAILS_WITH_NULL(mlx5dv_qp_ex_from_ibv_qp_ex)
FAILS_WITH_NULL(umad_get_ca_device_list)

FAILS_WITH_NUMBER(ibv_attach_mcast)
FAILS_WITH_NUMBER(ibv_detach_mcast)
FAILS_WITH_NUMBER(ibv_query_ece)
FAILS_WITH_NUMBER(ibv_set_ece)
FAILS_WITH_NUMBER(ibv_resize_cq)
FAILS_WITH_NUMBER(efadv_query_device)
FAILS_WITH_NUMBER(mlx5dv_crypto_login)
FAILS_WITH_NUMBER(mlx5dv_devx_general_cmd)
FAILS_WITH_NUMBER(mlx5dv_get_clock_info)
FAILS_WITH_NUMBER(mlx5dv_init_obj)
FAILS_WITH_NUMBER(mlx5dv_modify_qp_lag_port)
FAILS_WITH_NUMBER(mlx5dv_modify_qp_udp_sport)
FAILS_WITH_NUMBER(mlx5dv_query_device)
FAILS_WITH_NUMBER(mlx5dv_set_context_attr)

FAILS_WITH_MINUS_ONE(ibv_rereg_mr)
FAILS_WITH_MINUS_ONE(ibv_resolve_eth_l2_from_gid)
FAILS_WITH_MINUS_ONE(rdma_create_srq_ex)
FAILS_WITH_MINUS_ONE(rdma_get_remote_ece)
FAILS_WITH_MINUS_ONE(rdma_join_multicast)
FAILS_WITH_MINUS_ONE(rdma_join_multicast_ex)
FAILS_WITH_MINUS_ONE(rdma_leave_multicast)
FAILS_WITH_MINUS_ONE(rdma_notify)
FAILS_WITH_MINUS_ONE(rdma_reject_ece)
FAILS_WITH_MINUS_ONE(rdma_set_local_ece)
FAILS_WITH_MINUS_ONE(rsocket)
FAILS_WITH_MINUS_ONE(umad_get_ca)
FAILS_WITH_MINUS_ONE(umad_get_cas_names)
FAILS_WITH_MINUS_ONE(umad_get_port)
FAILS_WITH_MINUS_ONE(umad_init)
FAILS_WITH_MINUS_ONE(umad_open_port)

extern "C" bool mlx5dv_is_supported() { return false; }
