# Writes inputs and setups as JSON that json_reader.gd turns into the very same values.

const Floats := preload("floats.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const MAX_DEPTH := 80

# Set by a value that could not come back, which is written as null.
var failed := false

var _floats := Floats.new()


func write(value) -> String:
	failed = false
	return _value(value, 0)


func _value(value, depth: int) -> String:
	var type := typeof(value)
	failed = failed or depth > MAX_DEPTH or type == TYPE_OBJECT
	var json := "null"
	if failed or type == TYPE_NIL:
		return json
	if type == TYPE_BOOL:
		json = "true" if value else "false"
	elif type == TYPE_INT:
		json = str(value)
	elif type == Versions.FLOAT and not is_nan(value) and not is_inf(value):
		json = _floats.format(value, false)
	elif type == TYPE_STRING or type == Versions.STRING_NAME:
		json = Text.quote(str(value))
	elif type == TYPE_ARRAY:
		var parts := []
		for element in value:
			parts.append(_value(element, depth + 1))
		json = "[" + Text.join(parts, ",") + "]"
	elif type == TYPE_DICTIONARY:
		json = _dictionary(value, depth + 1)
	else:
		var encoded := StreamPeerBuffer.new()
		encoded.put_var(value)
		json = '{"$var":"%s"}' % Text.to_hex(encoded.data_array)
	return json


func _dictionary(value: Dictionary, depth: int) -> String:
	var plain := not value.has("$var") and not value.has("$pairs")
	for key in value:
		plain = plain and typeof(key) in [TYPE_STRING, Versions.STRING_NAME]
	var parts := []
	for key in value:
		parts.append(("%s:%s" if plain else "[%s,%s]") % [_value(key, depth), _value(value[key], depth)])
	return ("{%s}" if plain else '{"$pairs":[%s]}') % Text.join(parts, ",")
