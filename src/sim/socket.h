#pragma once

#include <functional>
#include <tlm>
#include <utility>

#include "sim/inbox.h"

// Sockets for protocols that are not memory-mapped. A protocol is a struct that names its `Request`
// and `Reply` types, so a wrong connection does not compile. Messages carry their arrival times and are
// never refused: each protocol has its own flow control.

namespace nicsim::sim {

/// Gets a message and its time of arrival. The handler may move the message out.
template <class Message>
using MessageHandler = std::function<void(Time, Message&)>;

/// The `Reply` of a protocol that has none.
struct NoReply {};

template <class Protocol, class Message>
class MessageInterface : public virtual sc_core::sc_interface {
 public:
  using protocol_types = Protocol;  // NOLINT(readability-identifier-naming): TLM asks for this name

  explicit MessageInterface(MessageHandler<Message> handler) : handler_(std::move(handler)) {}
  void transport(Time at, Message& message) { handler_(at, message); }

 private:
  MessageHandler<Message> handler_;
};

template <class Protocol>
using ForwardInterface = MessageInterface<Protocol, typename Protocol::Request>;
template <class Protocol>
using BackwardInterface = MessageInterface<Protocol, typename Protocol::Reply>;

template <class Protocol>
class Initiator : public tlm::tlm_base_initiator_socket<0, ForwardInterface<Protocol>, BackwardInterface<Protocol>> {
 public:
  explicit Initiator(const char* name, MessageHandler<typename Protocol::Reply> on_reply = {})
      : Initiator::tlm_base_initiator_socket(name), replies_(std::move(on_reply)) {
    this->bind(replies_);
  }

  void send(Time at, typename Protocol::Request&& request) { (*this)->transport(at, request); }

 private:
  BackwardInterface<Protocol> replies_;
};

template <class Protocol>
class Target : public tlm::tlm_base_target_socket<0, ForwardInterface<Protocol>, BackwardInterface<Protocol>> {
 public:
  Target(const char* name, MessageHandler<typename Protocol::Request> on_request)
      : Target::tlm_base_target_socket(name), requests_(std::move(on_request)) {
    this->bind(requests_);
  }

  void reply(Time at, typename Protocol::Reply message) { (*this)->transport(at, message); }

 private:
  ForwardInterface<Protocol> requests_;
};

}  // namespace nicsim::sim
