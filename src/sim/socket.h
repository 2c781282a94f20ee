#pragma once

#include <functional>
#include <span>
#include <tlm>
#include <utility>

#include "sim/inbox.h"

// Sockets for protocols that are not memory-mapped. A protocol is a struct that names its `Request`
// and `Reply` types, so a wrong connection does not compile. Messages carry their arrival times and are
// never refused: each protocol has its own flow control.

namespace nicsim::sim {

/// Messages that cross a socket in one call. The receiver may move them out.
template <class Message>
using Train = std::span<Timed<Message>>;

template <class Message>
using TrainHandler = std::function<void(Train<Message>)>;

/// The `Reply` of a protocol that has none.
struct NoReply {};

template <class Protocol, class Message>
class TrainInterface : public virtual sc_core::sc_interface {
 public:
  using protocol_types = Protocol;  // NOLINT(readability-identifier-naming): TLM asks for this name

  explicit TrainInterface(TrainHandler<Message> handler) : handler_(std::move(handler)) {}
  void transport(Train<Message> train) { handler_(train); }

 private:
  TrainHandler<Message> handler_;
};

template <class Protocol>
using ForwardInterface = TrainInterface<Protocol, typename Protocol::Request>;
template <class Protocol>
using BackwardInterface = TrainInterface<Protocol, typename Protocol::Reply>;

/// Turns a handler of single messages, `(Time, Message&)`, into one of trains.
template <class Handler>
auto for_each_message(Handler handle) {
  return [handle](auto train) {
    for (auto& message : train) {
      handle(message.at, message.value);
    }
  };
}

template <class Protocol>
class Initiator : public tlm::tlm_base_initiator_socket<0, ForwardInterface<Protocol>, BackwardInterface<Protocol>> {
 public:
  using Request = Protocol::Request;

  explicit Initiator(const char* name, TrainHandler<typename Protocol::Reply> on_replies = {})
      : Initiator::tlm_base_initiator_socket(name), replies_(std::move(on_replies)) {
    this->bind(replies_);
  }

  void send(Train<Request> train) { (*this)->transport(train); }
  void send(Time at, Request request) {
    Timed<Request> message{at, std::move(request)};
    send({&message, 1});
  }

 private:
  BackwardInterface<Protocol> replies_;
};

template <class Protocol>
class Target : public tlm::tlm_base_target_socket<0, ForwardInterface<Protocol>, BackwardInterface<Protocol>> {
 public:
  using Reply = Protocol::Reply;

  Target(const char* name, TrainHandler<typename Protocol::Request> on_requests)
      : Target::tlm_base_target_socket(name), requests_(std::move(on_requests)) {
    this->bind(requests_);
  }

  void reply(Train<Reply> train) { (*this)->transport(train); }
  void reply(Time at, Reply reply_message) {
    Timed<Reply> message{at, std::move(reply_message)};
    reply({&message, 1});
  }

 private:
  ForwardInterface<Protocol> requests_;
};

}  // namespace nicsim::sim
