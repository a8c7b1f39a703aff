# Patches between records, as docs/state-stream.md lays them out. differ.gd makes their steps.

const Record := preload("record.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const PRIME_1 := 2654435761
const PRIME_2 := 2246822519
const PRIME_3 := 3266489917
const PRIME_4 := 668265263
const PRIME_5 := 374761393
const LOW := 0xffffffff


# Returns the "state" of a line, after a comma.
static func member(target, steps) -> String:
	var out := StreamPeerBuffer.new()
	out.put_u8(1)
	Record.put_varint(out, target.size())
	out.put_u32(checksum(target))
	out.put_data(steps)
	return ',"state":"' + Text.to_base64(out.data_array) + '"'


# Trusts the steps, which have never left this process.
static func apply(base, steps):
	var from := StreamPeerBuffer.new()
	from.data_array = steps
	var out := StreamPeerBuffer.new()
	var cursor := 0
	while from.get_available_bytes() > 0:
		var head := Record.get_varint(from)
		out.put_data(from.get_data(head >> 1)[1])
		cursor += head >> 1
		if head & 1 == 1:
			cursor += Record.unzigzag(Record.get_varint(from))
		var copied := Record.get_varint(from)
		out.put_data(Versions.slice(base, cursor, cursor + copied))
		cursor += copied
	return out.data_array


# XXH32 with seed 0.
static func checksum(bytes) -> int:
	var words := StreamPeerBuffer.new()
	words.data_array = bytes
	var size: int = bytes.size()
	var sum := PRIME_5
	if size >= 16:
		var a := PRIME_1 + PRIME_2
		var b := PRIME_2
		var c := 0
		var d := -PRIME_1
		for _i in size >> 4:
			a = a + words.get_u32() * PRIME_2 & LOW
			a = (a << 13 | a >> 19) * PRIME_1
			b = b + words.get_u32() * PRIME_2 & LOW
			b = (b << 13 | b >> 19) * PRIME_1
			c = c + words.get_u32() * PRIME_2 & LOW
			c = (c << 13 | c >> 19) * PRIME_1
			d = d + words.get_u32() * PRIME_2 & LOW
			d = (d << 13 | d >> 19) * PRIME_1
		sum = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
	sum += size
	for _i in (size & 15) >> 2:
		sum = _rotate(sum + words.get_u32() * PRIME_3, 17) * PRIME_4
	for _i in size & 3:
		sum = _rotate(sum + words.get_u8() * PRIME_5, 11) * PRIME_1
	sum &= LOW
	sum = (sum ^ sum >> 15) * PRIME_2 & LOW
	sum = (sum ^ sum >> 13) * PRIME_3 & LOW
	return sum ^ sum >> 16


static func _rotate(value: int, bits: int) -> int:
	value &= LOW
	return value << bits | value >> (32 - bits)
