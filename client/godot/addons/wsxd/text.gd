# Strings, 64-bit integers and bytes as text. Godot 3 reads integers in 32 bits.

const Versions := preload("versions.gd")

const MAX_INT := 0x7fffffffffffffff
const DIGITS := "0123456789abcdef"


static func join(parts: Array, between: String) -> String:
	if parts.size() < 2:
		return parts[0] if parts.size() == 1 else ""
	return ("%s" + ("%s%%s" % between).repeat(parts.size() - 1)) % parts


static func quote(text: String) -> String:
	text = text.replace("\\", "\\\\").replace('"', '\\"')
	if text.strip_escapes().length() != text.length():
		for code in range(1, 32):
			text = text.replace(char(code), "\\u%04x" % code)
	return '"' + text + '"'


# Shows the bytes of a character that was cut as Latin-1, as the daemon does.
static func quote_utf8(bytes) -> String:
	var whole := whole_characters(bytes)
	var text := quote(Versions.slice(bytes, 0, whole).get_string_from_utf8())
	for i in range(whole, bytes.size()):
		text = text.insert(text.length() - 1, "\\u%04x" % bytes[i])
	return text


# How many bytes of UTF-8 come before a last character that is not complete.
static func whole_characters(bytes) -> int:
	var size: int = bytes.size()
	for back in range(1, int(min(size, 3)) + 1):
		var first: int = bytes[size - back]
		if first >= 0xc0:
			return size - back if first >= [0xc0, 0xe0, 0xf0][back - 1] else size
	return size


static func unsigned(value: int) -> String:
	if value >= 0:
		return str(value)
	var tens := ((value & MAX_INT) >> 1 | 1 << 62) / 5
	return str(tens) + str(value - tens * 10)


static func quote_hash(value: int) -> String:
	return '"%08x%08x"' % [(value & -0x100000000) / 0x100000000 & 0xffffffff, value & 0xffffffff]


static func is_digits(text: String, most: int) -> bool:
	return text != "" and text.length() <= most and text.lstrip("0123456789") == ""


# Wraps around beyond 64 bits. Returns null for anything but digits after an optional minus.
static func to_integer(text: String, base := 10):
	var digits := text.trim_prefix("-").to_lower()
	var value := 0
	for i in digits.length():
		var digit := DIGITS.find(digits[i])
		if digit < 0 or digit >= base:
			return null
		value = value * base + digit
	if digits == "":
		return null
	return -value if text.begins_with("-") else value


static func to_hex(bytes) -> String:
	return bytes.hex_encode() if bytes.size() > 0 else ""


# Returns null for anything but pairs of hex digits.
static func from_hex(text: String):
	text = text.to_lower()
	if text.length() % 2 != 0 or text.lstrip(DIGITS) != "":
		return null
	var bytes = Versions.utf8("")
	bytes.resize(text.length() >> 1)
	for i in bytes.size():
		bytes[i] = DIGITS.find(text[2 * i]) << 4 | DIGITS.find(text[2 * i + 1])
	return bytes


static func to_base64(bytes) -> String:
	return Marshalls.raw_to_base64(bytes) if bytes.size() > 0 else ""


# The game's own JSON, on one line.
static func one_line(json: String) -> String:
	return json.trim_prefix(char(0xfeff)).replace("\n", " ")
