#pragma once

#include <map>

#include "software/guest/link.h"

namespace nicsim::guest {

/// Each object begins with the part that the program sees.
template <class Object, class Visible>
Object& whole(Visible* visible) {
  return *reinterpret_cast<Object*>(visible);
}

/// The object that a handle stands for, for events.
inline std::map<Handle, void*>& objects() {
  static auto& all = *new std::map<Handle, void*>;
  return all;
}

template <class Visible>
Visible* remember(Visible* object, Handle handle) {
  object->handle = static_cast<std::uint32_t>(handle);
  objects()[handle] = object;
  return object;
}

template <class Visible>
Handle handle_of(const Visible* object) {
  return Handle{object != nullptr ? object->handle : 0};
}

template <class Object, class Visible>
int destroy(Visible* visible) {
  const int error = call(Destroy{{handle_of(visible)}}).error;
  if (error == 0) {
    objects().erase(handle_of(visible));
    delete &whole<Object>(visible);
  }
  return error;
}

struct Domain {
  ibv_pd visible{};
  /// The number of regions and queues that are in the domain.
  unsigned users = 0;
};

struct SharedQueue {
  ibv_srq visible{};
  ibv_srq_attr attributes{};
};

inline unsigned nic_of(const ibv_context* context) {
  return static_cast<unsigned>(ibv_get_device_index(context->device));
}
inline Owner owner_of(const ibv_pd* domain) {
  return {nic_of(domain->context), domain->context->async_fd, domain->handle};
}

// Each fills its part of a context's table of operations.
void add_cq_operations(verbs_context& context);
void add_qp_operations(verbs_context& context);
void add_post_operations(verbs_context& context);

}  // namespace nicsim::guest
