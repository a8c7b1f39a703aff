# Reads the daemon's lines. Godot's own parser makes floats of integers, and rounds floats.

const Floats := preload("floats.gd")
const Text := preload("text.gd")

const MAX_DEPTH := 258
const WORDS := {"true": true, "false": false, "null": null}
const ESCAPES := {'"': 34, "\\": 92, "/": 47, "b": 8, "f": 12, "n": 10, "r": 13, "t": 9}

# Where each member of the last line stands in it, as [from, length].
var spans := {}

var _text := ""
var _at := 0
var _failed := false
var _floats := Floats.new()


# Returns an empty dictionary for a line that is no JSON object.
func read(line: String) -> Dictionary:
	_text = line + "\n"  # which no line holds, so that it ends every loop
	_at = 0
	_failed = false
	spans = {}
	var value = _value(0)
	return value if typeof(value) == TYPE_DICTIONARY and not _failed and _peek() == "\n" else {}


func _peek() -> String:
	while _text[_at] in " \t\r":
		_at += 1
	return _text[_at]


func _take(expected: String) -> bool:
	if _peek() != expected:
		return false
	_at += 1
	return true


func _require(holds: bool) -> bool:
	_failed = _failed or not holds
	return not _failed


func _value(depth: int):
	if not _require(depth <= MAX_DEPTH):
		return null
	if _take('"'):
		return _string()
	if _take("{"):
		return _object(depth)
	if not _take("["):
		return _word()
	var list := []
	while not _take("]") and _require(list.size() == 0 or _take(",")):
		list.append(_value(depth + 1))
	return list


func _object(depth: int):
	var members := {}
	while not _take("}") and _require((members.size() == 0 or _take(",")) and _take('"')):
		var key := _string()
		_require(_take(":"))
		var from := _at
		members[key] = _value(depth + 1)
		if depth == 0:
			spans[key] = [from, _at - from]
	return _restore(members) if members.size() == 1 else members


# Undoes what json_writer.gd does with values that JSON lacks.
func _restore(members: Dictionary):
	if typeof(members.get("$var")) == TYPE_STRING:
		var bytes = Text.from_hex(members["$var"])
		if bytes != null and bytes.size() >= 8:
			var encoded := StreamPeerBuffer.new()
			encoded.data_array = bytes
			if encoded.get_32() == bytes.size() - 4:
				encoded.seek(0)
				return encoded.get_var()  # which makes no objects
	elif typeof(members.get("$pairs")) == TYPE_ARRAY:
		var restored := {}
		for pair in members["$pairs"]:
			if typeof(pair) != TYPE_ARRAY or pair.size() != 2:
				return members
			restored[pair[0]] = pair[1]
		return restored
	return members


func _string() -> String:
	var parts := []
	var end := -1
	while not _failed:
		if end < _at:
			end = _text.find('"', _at)
		if not _require(end >= 0):
			break
		var plain := _text.substr(_at, end - _at)
		var escape := plain.find("\\")
		if escape < 0:
			parts.append(plain)
			_at = end + 1
			break
		parts.append(plain.substr(0, escape))
		_at += escape + 1
		parts.append(_escaped())
	return Text.join(parts, "")


func _escaped() -> String:
	_at += 1
	if _text[_at - 1] != "u":
		return char(ESCAPES[_text[_at - 1]]) if _require(ESCAPES.has(_text[_at - 1])) else ""
	var code := _code_unit()
	if code >> 10 == 0x36 and _text.substr(_at, 2) == "\\u":
		_at += 2
		code = 0x10000 + ((code & 0x3ff) << 10 | _code_unit() & 0x3ff)
	return char(0xfffd if code == 0 or code >> 11 == 0x1b else code)


func _code_unit() -> int:
	var code = Text.to_integer(_text.substr(_at, 4), 16)
	if not _require(code != null and code >= 0):
		return 0
	_at += 4
	return code


func _word():
	var from := _at
	while not _text[_at] in ",]} \t\r\n":
		_at += 1
	var word := _text.substr(from, _at - from)
	if WORDS.has(word):
		return WORDS[word]
	var whole = Text.to_integer(word)
	if whole != null and word.length() <= 20:
		return whole  # an id beyond 63 bits keeps its bits
	var size := _number(word.trim_prefix("-").to_lower())
	return -size if word.begins_with("-") else size


func _number(word: String) -> float:
	var parts = word.split("e", true, 1)
	var mantissa: String = parts[0] if parts.size() > 0 else ""
	var power: String = parts[1].trim_prefix("+") if parts.size() > 1 else "0"
	var point := mantissa.find(".")
	var digits := mantissa if point < 0 else mantissa.substr(0, point) + mantissa.substr(point + 1)
	if not _require(Text.is_digits(digits, 4096) and Text.is_digits(power.trim_prefix("-"), 9)):
		return 0.0
	return _floats.parse(digits, power.to_int() - (digits.length() - point if point >= 0 else 0))
