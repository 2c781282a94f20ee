#pragma once

#include "software/exec/thread.h"

namespace nicsim::exec {

// What the simulator does for each call of a guest. A service may wait, and fails by throwing a Failure.

using guest::Nothing;

// thread_services.cpp
guest::Join::Reply serve(Thread& thread, const guest::Join& call);
guest::AwaitDebugger::Reply serve(Thread& thread, const guest::AwaitDebugger& call);
guest::StartThread::Reply serve(Thread& thread, const guest::StartThread& call);
guest::EndThread::Reply serve(Thread& thread, const guest::EndThread& call);
guest::Interrupt::Reply serve(Thread& thread, const guest::Interrupt& call);
guest::Look::Reply serve(Thread& thread, const guest::Look& call);
guest::Sleep::Reply serve(Thread& thread, const guest::Sleep& call);
guest::SetAlarm::Reply serve(Thread& thread, const guest::SetAlarm& call);
guest::Tick::Reply serve(Thread& thread, const guest::Tick& call);
guest::WaitForWord::Reply serve(Thread& thread, const guest::WaitForWord& call);

// descriptor_services.cpp
guest::Open::Reply serve(Thread& thread, const guest::Open& call);
guest::Close::Reply serve(Thread& thread, const guest::Close& call);
guest::Duplicate::Reply serve(Thread& thread, const guest::Duplicate& call);
guest::Poll::Reply serve(Thread& thread, const guest::Poll& call);
guest::Bind::Reply serve(Thread& thread, const guest::Bind& call);
guest::Listen::Reply serve(Thread& thread, const guest::Listen& call);
guest::Accept::Reply serve(Thread& thread, const guest::Accept& call);
guest::Connect::Reply serve(Thread& thread, const guest::Connect& call);
guest::Send::Reply serve(Thread& thread, const guest::Send& call);
guest::Receive::Reply serve(Thread& thread, const guest::Receive& call);
guest::Shutdown::Reply serve(Thread& thread, const guest::Shutdown& call);
guest::SocketName::Reply serve(Thread& thread, const guest::SocketName& call);
guest::TakeEvent::Reply serve(Thread& thread, const guest::TakeEvent& call);

// verbs_services.cpp
guest::RegisterMemory::Reply serve(Thread& thread, const guest::RegisterMemory& call);
guest::DeregisterMemory::Reply serve(Thread& thread, const guest::DeregisterMemory& call);
guest::PlaceInGpu::Reply serve(Thread& thread, const guest::PlaceInGpu& call);
guest::FlushGpu::Reply serve(Thread& thread, const guest::FlushGpu& call);
guest::CreateCq::Reply serve(Thread& thread, const guest::CreateCq& call);
guest::ArmCq::Reply serve(Thread& thread, const guest::ArmCq& call);
guest::CreateSrq::Reply serve(Thread& thread, const guest::CreateSrq& call);
guest::SetSrqLimit::Reply serve(Thread& thread, const guest::SetSrqLimit& call);
guest::CreateQp::Reply serve(Thread& thread, const guest::CreateQp& call);
guest::ModifyQp::Reply serve(Thread& thread, const guest::ModifyQp& call);
guest::QueryQp::Reply serve(Thread& thread, const guest::QueryQp& call);
guest::Destroy::Reply serve(Thread& thread, const guest::Destroy& call);
guest::CreateAddressHandle::Reply serve(Thread& thread, const guest::CreateAddressHandle& call);

// data_services.cpp
guest::PostSend::Reply serve(Thread& thread, const guest::PostSend& call);
guest::PostReceive::Reply serve(Thread& thread, const guest::PostReceive& call);
guest::PollCq::Reply serve(Thread& thread, const guest::PollCq& call);

// cm_services.cpp
guest::CmCreate::Reply serve(Thread& thread, const guest::CmCreate& call);
guest::CmMigrate::Reply serve(Thread& thread, const guest::CmMigrate& call);
guest::CmDestroy::Reply serve(Thread& thread, const guest::CmDestroy& call);
guest::CmBind::Reply serve(Thread& thread, const guest::CmBind& call);
guest::CmResolveAddress::Reply serve(Thread& thread, const guest::CmResolveAddress& call);
guest::CmResolveRoute::Reply serve(Thread& thread, const guest::CmResolveRoute& call);
guest::CmListen::Reply serve(Thread& thread, const guest::CmListen& call);
guest::CmSetAckTimeout::Reply serve(Thread& thread, const guest::CmSetAckTimeout& call);
guest::CmQpAttributes::Reply serve(Thread& thread, const guest::CmQpAttributes& call);
guest::CmAdvance::Reply serve(Thread& thread, const guest::CmAdvance& call);

/// Sleeps until the loop's inputs change or `has_news`, and then until the next of its looks.
void sleep_through(Thread& thread, const IdleLoop& loop, const std::function<bool()>& has_news, Thread::Wait wait);

inline Time now_if(bool is_ready) { return is_ready ? Time{} : sim::kNever; }

}  // namespace nicsim::exec
