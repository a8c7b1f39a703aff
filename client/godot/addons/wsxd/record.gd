# The compact form of a state, as docs/state-stream.md lays it out.

enum {
	END,
	OBJECT,
	ARRAY,
	INT,
	UINT,
	BOOL,
	FLOAT32,
	FLOAT64,
	TEXT,
	BYTES,
	WATCH,
	DETAIL_JSON,
	WATCH_JSON,
}

const Versions := preload("versions.gd")

const MAX_SIZE := 17 << 20
const MAX_JSON := 16 << 20
const MAX_DEPTH := 250
const MAX_NAME := 255


static func put_varint(out: StreamPeerBuffer, value: int) -> void:
	while value < 0 or value >= 0x80:
		out.put_u8(value & 0x7f | 0x80)
		value = (value & -0x80) / 0x80 & 0x1ffffffffffffff
	out.put_u8(value)


static func get_varint(from: StreamPeerBuffer) -> int:
	var value := 0
	var weight := 1
	var part := 0x80
	while part >= 0x80:
		part = from.get_u8()
		value |= (part & 0x7f) * weight
		weight *= 0x80
	return value


static func zigzag(value: int) -> int:
	return value * 2 if value >= 0 else ~(value * 2)


static func unzigzag(value: int) -> int:
	var half := (value & -2) / 2 & 0x7fffffffffffffff
	return ~half if value & 1 == 1 else half


# Returns a record with the game's own JSON added, if there is any.
static func with_json(record, kind: int, json: String):
	if json == "":
		return record
	var bytes = Versions.utf8(json)
	var out := StreamPeerBuffer.new()
	out.put_data(record)
	out.put_u16(kind)  # and a name of no bytes
	put_varint(out, bytes.size())
	out.put_data(bytes)
	return out.data_array
