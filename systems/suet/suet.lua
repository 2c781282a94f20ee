-- SUE-T as nicsim writes it: ESUN or UDP, RODL, and packed SES commands or responses.
-- docs/systems/suet.md says which layouts are second-hand or assumed.
--
--   wireshark -X lua_script:suet.lua capture.pcap

local suet = Proto("suet", "SUE-T (nicsim)")
local esun = Proto("nicsim_esun", "ESUN (nicsim)")

local ETHER_TYPE, UDP_PORT = 0x88B5, 4793
local ACK, NACK, CONTROL, REQUEST = 7, 10, 11, 15
local COMMANDS, RESPONSES = 7, 8
local READ, ATOMIC, FETCHING_ATOMIC, RESPONSE = 2, 3, 4, 0x30
local EXTENSION_BYTES = { [0] = 0, 4, 8, 16 }

local types = { [ACK] = "ACK", [NACK] = "NACK", [CONTROL] = "Control", [REQUEST] = "Request" }
local controls = { [2] = "Clear", [4] = "Close" }
local opcodes = { [0] = "No-op", "Write", "Read", "Atomic", "Fetching atomic", [RESPONSE] = "Response" }
local return_codes = {
  [0x01] = "OK", [0x06] = "Unsupported operation", [0x08] = "Invalid translation", [0x0F] = "Unsupported atomic",
  [0x10] = "Unsupported type", [0x11] = "Unsupported size", [0x12] = "Unaligned atomic", [0x1B] = "Bad job",
  [0x1D] = "Bad address",
}
local operations = {
  [0] = "Min", "Max", "Sum", "Difference", "Product", "Logical or", "Logical and", "Bitwise or", "Bitwise and",
  "Logical xor", "Bitwise xor", "Read", "Write", "Swap if ==", "Swap if !=", "Swap if <=", "Swap if <", "Swap if >=",
  "Swap if >", "Masked swap",
}
local number_types = {
  [0] = "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", [10] = "float", [11] = "double",
}

local e = {
  cos = ProtoField.uint32("nicsim_esun.cos", "Class of service", base.DEC, nil, 0x1C000000),
  ecn = ProtoField.uint32("nicsim_esun.ecn", "ECN", base.DEC, nil, 0x03000000),
  flow_label = ProtoField.uint32("nicsim_esun.flow_label", "Flow label", base.DEC, nil, 0x00FFFF00),
  ttl = ProtoField.uint32("nicsim_esun.ttl", "TTL", base.DEC, nil, 0x000000F0),
}
esun.fields = e

local f = {
  type = ProtoField.uint16("suet.type", "Type", base.DEC, types, 0xF800),
  next = ProtoField.uint16("suet.next", "Next header", base.DEC, { [0] = "None", [COMMANDS] = "Commands", [RESPONSES] = "Responses" }, 0x0780),
  control = ProtoField.uint16("suet.control", "Control", base.DEC, controls, 0x0780),
  cack = ProtoField.bool("suet.cack", "Carries an ACK", 16, nil, 0x0020),
  retx = ProtoField.bool("suet.retx", "Resent", 16, nil, 0x0010),
  ar = ProtoField.bool("suet.ar", "Wants an ACK", 16, nil, 0x0008),
  syn = ProtoField.bool("suet.syn", "Opens the connection", 16, nil, 0x0004),
  wants_clear = ProtoField.bool("suet.wants_clear", "Wants a clear", 16, nil, 0x0002),
  carried_ack = ProtoField.uint16("suet.carried_ack", "Low bits of the reverse ACK"),
  clear_offset = ProtoField.int16("suet.clear_offset", "Cleared PSN, less this one"),
  ack_offset = ProtoField.int16("suet.ack_offset", "PSN of the responses, less this one"),
  nack_code = ProtoField.uint8("suet.nack_code", "Code", base.HEX, { [0x0D] = "Out of order" }),
  psn = ProtoField.uint32("suet.psn", "PSN"),
  source = ProtoField.uint16("suet.source_pdc", "Source PDC"),
  destination = ProtoField.uint16("suet.destination_pdc", "Destination PDC"),
  psn_offset = ProtoField.uint16("suet.psn_offset", "Distance from the first PSN", base.DEC, nil, 0x0FFF),
  expected = ProtoField.uint32("suet.expected_psn", "Expected PSN"),
  cleared = ProtoField.uint32("suet.cleared_psn", "Cleared PSN"),
  compressed = ProtoField.bool("suet.ac", "Compressed address", 32, nil, 0x80000000),
  more = ProtoField.bool("suet.mm", "More follow", 32, nil, 0x40000000),
  opcode = ProtoField.uint32("suet.opcode", "Opcode", base.DEC, opcodes, 0x3F000000),
  complete = ProtoField.bool("suet.dc", "Delivery complete", 32, nil, 0x00200000),
  job = ProtoField.uint32("suet.job", "Job", base.DEC, nil, 0x000FF000),
  length = ProtoField.uint16("suet.length", "Length"),
  address = ProtoField.uint64("suet.address", "Address", base.HEX),
  extension = ProtoField.bytes("suet.extension", "Extension"),
  operation = ProtoField.uint8("suet.atomic.operation", "Operation", base.DEC, operations),
  number_type = ProtoField.uint8("suet.atomic.type", "Type", base.DEC, number_types),
  return_code = ProtoField.uint32("suet.return_code", "Return code", base.HEX, return_codes, 0x003F0000),
  data = ProtoField.bytes("suet.data", "Data"),
  count = ProtoField.uint8("suet.count", "Commands or responses"),
  payload = ProtoField.uint16("suet.payload", "Bytes of data in all"),
  crc = ProtoField.uint32("suet.crc", "CRC", base.HEX),
}
suet.fields = f
local bad_crc = ProtoExpert.new("suet.bad_crc", "The CRC is wrong", expert.group.CHECKSUM, expert.severity.ERROR)
suet.experts = { bad_crc }

local crc_table = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do
    crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) == 1 and 0x82F63B78 or 0)
  end
  crc_table[byte] = crc
end

local function crc32c(text)
  local crc = 0xFFFFFFFF
  for i = 1, #text do
    crc = bit.bxor(bit.rshift(crc, 8), crc_table[bit.band(bit.bxor(crc, text:byte(i)), 0xFF)])
  end
  return bit.bnot(crc) % 2 ^ 32
end

local function add_all(tree, range, fields)
  for _, field in ipairs(fields) do
    tree:add(field, range)
  end
end

-- Returns where its padding ends.
local function add_bytes(tree, field, tvb, at, length)
  if length > 0 then
    tree:add(field, tvb(at, length))
  end
  return at + length + (-length) % 4
end

-- These two return where the next begins, and how much data this one has.

local function add_response(tree, tvb, at)
  local word = tvb(at, 4)
  local length = word:bitfield(18, 14)
  local own = tree:add(word, "Response: " .. (return_codes[word:bitfield(10, 6)] or "Unknown"))
  add_all(own, word, { f.more, f.return_code })
  own:add(f.length, tvb(at + 2, 2), length)
  local data_at = add_bytes(own, f.extension, tvb, at + 4, EXTENSION_BYTES[word:bitfield(16, 2)])
  return add_bytes(own, f.data, tvb, data_at, length), length
end

-- `last` has the address and the extension's length of the command before.
local function add_command(tree, tvb, at, last)
  local word = tvb(at, 4)
  local opcode, length = word:bitfield(2, 6), word:bitfield(20, 12)
  local place = tvb(at + 4, word:bitfield(0, 1) == 1 and 4 or 8)
  if place:len() == 4 then
    last.address = last.address + place:int()
  else
    length = length + 4096 * place:bitfield(0, 2)
    last.extension = EXTENSION_BYTES[place:bitfield(2, 2)]
    last.address = Int64(place(4, 4):uint(), place:bitfield(4, 28))
  end
  local own = tree:add(word, opcodes[opcode] or "Unknown command")
  add_all(own, word, { f.compressed, f.more, f.opcode, f.complete, f.job })
  own:add(f.length, tvb(at + 2, 2), length)
  own:add(f.address, place, UInt64(last.address))
  at = add_bytes(own, f.extension, tvb, at + 4 + place:len(), last.extension)
  if opcode == RESPONSE then
    return add_response(own, tvb, at)
  end
  if opcode == ATOMIC or opcode == FETCHING_ATOMIC then
    own:add(f.operation, tvb(at, 1))
    own:add(f.number_type, tvb(at + 1, 1))
    at = at + 4
  end
  length = opcode == READ and 0 or length
  return add_bytes(own, f.data, tvb, at, length), length
end

local function add_body(tree, tvb, add_one)
  local at, count, payload, last = 12, 0, 0, { address = Int64(0), extension = 0 }
  repeat
    local has_more = tvb(at, 1):bitfield(1, 1) == 1
    local length
    at, length = add_one(tree, tvb, at, last)
    count, payload = count + 1, payload + length
  until not has_more
  tree:add(f.count, count):set_generated()
  tree:add(f.payload, payload):set_generated()
  return string.format(", %d packed, %d B", count, payload)
end

local function add_header(tree, tvb)
  local first, detail = tvb(0, 2), tvb(2, 2)
  local type = first:bitfield(0, 5)
  add_all(tree, first, { f.type, type == CONTROL and f.control or f.next })
  if type == REQUEST then
    add_all(tree, first, { f.cack, f.retx, f.ar, f.syn })
    tree:add(first:bitfield(10, 1) == 1 and f.carried_ack or f.clear_offset, detail)
  elseif type == ACK then
    tree:add(f.wants_clear, first)
    tree:add(f.ack_offset, detail)
  elseif type == NACK then
    tree:add(f.nack_code, tvb(2, 1))
  end
  tree:add(f.psn, tvb(4, 4))
  tree:add(f.source, tvb(8, 2))
  tree:add(type == REQUEST and first:bitfield(13, 1) == 1 and f.psn_offset or f.destination, tvb(10, 2))
  if type == NACK or type == CONTROL then
    tree:add(type == NACK and f.expected or f.cleared, tvb(12, 4))
  end
  return type, first:bitfield(5, 4)
end

-- `front` is what the CRC covers before the transport's header.
local function dissect(tvb, pinfo, root, front)
  pinfo.cols.protocol = "SUE-T"
  local tree = root:add(suet, tvb())
  local type, next = add_header(tree, tvb)
  local summary = type == CONTROL and (controls[next] or "Control") or
      string.format("%s PSN %.0f", types[type] or "Unknown", tvb(4, 4):uint())
  local crc = tvb(tvb:len() - 4, 4)
  if crc32c(front .. tvb:raw(0, tvb:len() - 4)) ~= crc:uint() then
    tree:add(f.crc, crc):add_proto_expert_info(bad_crc)
    pinfo.cols.info = summary .. ", damaged"
    return
  end
  if type ~= CONTROL and (next == COMMANDS or next == RESPONSES) then
    summary = summary .. add_body(tree, tvb, next == COMMANDS and add_command or add_response)
  end
  tree:add(f.crc, crc)
  pinfo.cols.info = summary
end

local field = {}
for _, name in ipairs({ "eth.dst", "eth.src", "eth.type", "ip.src", "ip.dst", "ipv6.src", "ipv6.dst", "udp.srcport",
  "udp.dstport", "udp.length", "udp.checksum" }) do
  field[name] = Field.new(name)
end

local function bytes_of(names)
  local text = ""
  for _, name in ipairs(names) do
    local found = field[name]()
    text = text .. (found and found.range:raw() or "")
  end
  return text
end

function esun.dissector(tvb, pinfo, root)
  add_all(root:add(esun, tvb(0, 4)), tvb(0, 4), { e.cos, e.ecn, e.flow_label, e.ttl })
  local masked = string.char(bit.band(tvb(0, 1):uint(), 0xE0), tvb(1, 1):uint(), tvb(2, 1):uint(), tvb(3, 1):bitfield(4, 4))
  dissect(tvb(4):tvb(), pinfo, root, bytes_of({ "eth.dst", "eth.src", "eth.type" }) .. masked)
end

function suet.dissector(tvb, pinfo, root)
  dissect(tvb, pinfo, root, bytes_of({ "ip.src", "ip.dst", "ipv6.src", "ipv6.dst", "udp.srcport", "udp.dstport",
    "udp.length", "udp.checksum" }))
end

DissectorTable.get("ethertype"):add(ETHER_TYPE, esun)
DissectorTable.get("udp.port"):add(UDP_PORT, suet)
