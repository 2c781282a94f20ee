#include "proto/transport/work.h"

#include <map>

namespace nicsim::proto {

std::string_view describe(Status status) {
  static const std::map<Status, std::string_view> kTexts = {
      {Status::success, "SUCCESS"},
      {Status::local_length_error, "LOC_LEN_ERR (the message is too long)"},
      {Status::local_qp_operation_error, "LOC_QP_OP_ERR (the QP does not offer this operation)"},
      {Status::local_protection_error,
       "LOC_PROT_ERR (a local buffer is outside its region, lacks the right, or could not be reached)"},
      {Status::flushed, "WR_FLUSH_ERR (the QP was in the error state)"},
      {Status::bad_response, "BAD_RESP_ERR (the response does not fit the request)"},
      {Status::remote_invalid_request, "REM_INV_REQ_ERR (the responder found the request invalid)"},
      {Status::remote_access_error, "REM_ACCESS_ERR (the responder refused the key, range or rights)"},
      {Status::remote_operation_error, "REM_OP_ERR (the responder could not carry out the request)"},
      {Status::retry_exceeded, "RETRY_EXC_ERR (the retry limit was reached)"},
      {Status::rnr_retry_exceeded, "RNR_RETRY_EXC_ERR (the RNR retry limit was reached)"}};
  return kTexts.contains(status) ? kTexts.at(status) : "an unknown status";
}

}  // namespace nicsim::proto
