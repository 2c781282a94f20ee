#pragma once

#include "software/exec/thread.h"

namespace nicsim::exec {

// What the simulator does for each call of a guest. A service may wait, and fails by throwing a Failure.

// thread_services.cpp
guest::Join::Reply serve(Thread& thread, const guest::Join& call);
void serve(Thread& thread, const guest::AwaitDebugger& call);
void serve(Thread& thread, const guest::StartThread& call);
void serve(Thread& thread, const guest::EndThread& call);
void serve(Thread& thread, const guest::Interrupt& call);
void serve(Thread& thread, const guest::Look& call);
void serve(Thread& thread, const guest::Sleep& call);
guest::SetAlarm::Reply serve(Thread& thread, const guest::SetAlarm& call);
guest::Tick::Reply serve(Thread& thread, const guest::Tick& call);
void serve(Thread& thread, const guest::WaitForWord& call);

// descriptor_services.cpp
void serve(Thread& thread, const guest::Open& call);
void serve(Thread& thread, const guest::Close& call);
void serve(Thread& thread, const guest::Duplicate& call);
void serve(Thread& thread, const guest::Poll& call);
void serve(Thread& thread, const guest::Bind& call);
void serve(Thread& thread, const guest::Listen& call);
void serve(Thread& thread, const guest::Accept& call);
void serve(Thread& thread, const guest::Connect& call);
void serve(Thread& thread, const guest::Send& call);
void serve(Thread& thread, const guest::Receive& call);
void serve(Thread& thread, const guest::Shutdown& call);
guest::SocketName::Reply serve(Thread& thread, const guest::SocketName& call);
guest::TakeEvent::Reply serve(Thread& thread, const guest::TakeEvent& call);

// verbs_services.cpp
guest::RegisterMemory::Reply serve(Thread& thread, const guest::RegisterMemory& call);
void serve(Thread& thread, const guest::DeregisterMemory& call);
void serve(Thread& thread, const guest::PlaceInGpu& call);
void serve(Thread& thread, const guest::FlushGpu& call);
guest::CreateCq::Reply serve(Thread& thread, const guest::CreateCq& call);
void serve(Thread& thread, const guest::ArmCq& call);
guest::CreateSrq::Reply serve(Thread& thread, const guest::CreateSrq& call);
void serve(Thread& thread, const guest::SetSrqLimit& call);
guest::CreateQp::Reply serve(Thread& thread, const guest::CreateQp& call);
void serve(Thread& thread, const guest::ModifyQp& call);
guest::QueryQp::Reply serve(Thread& thread, const guest::QueryQp& call);
void serve(Thread& thread, const guest::Destroy& call);
guest::CreateAddressHandle::Reply serve(Thread& thread, const guest::CreateAddressHandle& call);

// data_services.cpp
guest::PostSend::Reply serve(Thread& thread, const guest::PostSend& call);
guest::PostReceive::Reply serve(Thread& thread, const guest::PostReceive& call);
guest::PollCq::Reply serve(Thread& thread, const guest::PollCq& call);

// cm_services.cpp
guest::CmCreate::Reply serve(Thread& thread, const guest::CmCreate& call);
void serve(Thread& thread, const guest::CmMigrate& call);
void serve(Thread& thread, const guest::CmDestroy& call);
guest::CmBind::Reply serve(Thread& thread, const guest::CmBind& call);
void serve(Thread& thread, const guest::CmResolveAddress& call);
void serve(Thread& thread, const guest::CmResolveRoute& call);
void serve(Thread& thread, const guest::CmListen& call);
void serve(Thread& thread, const guest::CmSetAckTimeout& call);
guest::CmQpAttributes::Reply serve(Thread& thread, const guest::CmQpAttributes& call);
void serve(Thread& thread, const guest::CmAdvance& call);

/// Sleeps until the loop's inputs change or `has_news`, and then until the next of its looks.
void sleep_through(Thread& thread, const IdleLoop& loop, const std::function<bool()>& has_news, Thread::Wait wait);

inline Time now_if(bool is_ready) { return is_ready ? Time{} : sim::kNever; }

}  // namespace nicsim::exec
