# The state hash of all clients, which client/testdata/vectors.txt pins. Integers wrap around.
# Godot 4 refuses to shift a negative number, so these are masked and divided.

const SEED := 0x243f6a8885a308d3
const SPREAD := -0x61c8864680b583eb
const CARRY := -0x2ecbdabc217d106b
const OBJECT := -0x5f89e29b87429bd1
const ARRAY := -0x18fc812e5f4bd725
const END := -0x7143950f6377391d


static func mix(state: int, word: int) -> int:
	word *= SPREAD
	return (state + (word ^ ((word & -0x100000000) / 0x100000000 & 0xffffffff))) * CARRY


static func of_bytes(bytes) -> int:
	var size: int = bytes.size()
	var state := size * CARRY
	if size >= 8:
		var words := StreamPeerBuffer.new()
		words.data_array = bytes
		for _i in size >> 3:
			var word := words.get_64() * SPREAD
			state = (state + (word ^ ((word & -0x100000000) / 0x100000000 & 0xffffffff))) * CARRY
	var last := 0
	for i in range(size - 1, (size & ~7) - 1, -1):
		last = last << 8 | bytes[i]
	return mix(state, last)


# Never 0, which means "not computed".
static func finish(state: int) -> int:
	state = (state ^ ((state & -0x100000000) / 0x100000000 & 0xffffffff)) * CARRY
	state ^= (state & -0x20000000) / 0x20000000 & 0x7ffffffff
	return state if state != 0 else 1
