# A command and its arguments. A missing one reads as empty or 0.

const Text := preload("res://addons/wsxd/text.gd")

var all := PoolStringArray()

var _bits := StreamPeerBuffer.new()


func read(line: String) -> void:
	all = line.split(" ", false)


static func escape(value) -> String:
	var parts := PoolStringArray()
	for byte in value.to_utf8() if value is String else value:
		var plain: bool = byte > 32 and byte < 127 and byte != 37 and byte != 59
		parts.append(char(byte) if plain else "%%%02x" % byte)
	return parts.join("") if parts.size() > 0 else "%"


func bytes(i: int) -> PoolByteArray:
	var out := StreamPeerBuffer.new()
	if i < all.size() and all[i] != "%":
		var parts := all[i].split("%")
		out.put_data(parts[0].to_utf8())
		for j in range(1, parts.size()):
			out.put_u8(("0x" + parts[j].left(2)).hex_to_int())
			if parts[j].length() > 2:
				out.put_data(parts[j].substr(2).to_utf8())
	return out.data_array


func text(i: int) -> String:
	if i >= all.size() or all[i] == "%":
		return ""
	return all[i].percent_decode() if "%" in all[i] else all[i]


func number(i: int, base := 10) -> int:
	if i >= all.size() or all[i] == "%":
		return 0
	var word := all[i]
	if word.length() <= 9 and base == 10:
		return word.to_int()
	if word.length() == 8:  # a float, and the suite has very many
		return ("0x" + word.left(4)).hex_to_int() << 16 | ("0x" + word.right(4)).hex_to_int()
	return Text.to_integer(word, base)


func list(i: int) -> Array:
	return Array(text(i).split(",", false))


func hashes(i: int) -> Array:
	var values := []
	for word in list(i):
		values.append(Text.to_integer(word, 16))
	return values


func zeros(i: int) -> PoolByteArray:
	if number(i) == 0:
		return PoolByteArray()
	var image := Image.new()  # whose memory is cleared, unlike an array's
	image.create(4096, (number(i) >> 12) + 1, false, Image.FORMAT_L8)
	return image.get_data().subarray(0, number(i) - 1)


func float_of(i: int, single: bool) -> float:
	_bits.seek(0)
	_bits.put_64(number(i, 16))
	_bits.seek(0)
	return _bits.get_float() if single else _bits.get_double()
