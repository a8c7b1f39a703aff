# Writes a record as JSON, for a daemon that does not take the stream.

const Floats := preload("floats.gd")
const Record := preload("record.gd")
const Text := preload("text.gd")

var _floats := Floats.new()
var _record := StreamPeerBuffer.new()


# Returns the "detail" and "watch" of a line, each after a comma, or null if one is too large.
func members(record):
	_record.data_array = record
	_record.seek(0)
	var fields := {"detail": [], "watch": []}
	var json := {}
	while _record.get_available_bytes() > 0:
		var kind := _record.get_u8()
		var key := _name()
		if kind > Record.WATCH:
			json["detail" if kind == Record.DETAIL_JSON else "watch"] = _bytes().get_string_from_utf8()
		elif kind == Record.WATCH:
			json["watch"] = ""
			fields["watch"] += _fields(true)
		else:
			json["detail"] = ""
			fields["detail"].append(key + _value(kind))
	var line := ""
	for part in ["detail", "watch"]:
		if json.has(part):
			var text: String = json[part] if json[part] != "" else "{%s}" % Text.join(fields[part], ",")
			if text.length() > Record.MAX_JSON:
				return null
			line += ',"' + part + '":' + text
	return line


func _name() -> String:
	var size := _record.get_u8()
	return Text.quote_utf8(_record.get_data(size)[1]) + ":" if size > 0 else '"":'


func _bytes():
	return _record.get_data(Record.get_varint(_record))[1]


func _fields(named: bool) -> Array:
	var fields := []
	var kind := _record.get_u8()
	while kind != Record.END:
		var key := _name()
		fields.append((key if named else "") + _value(kind))
		kind = _record.get_u8()
	return fields


func _value(kind: int) -> String:
	var json := ""
	match kind:
		Record.OBJECT:
			json = "{" + Text.join(_fields(true), ",") + "}"
		Record.ARRAY:
			json = "[" + Text.join(_fields(false), ",") + "]"
		Record.INT:
			json = str(Record.unzigzag(Record.get_varint(_record)))
		Record.UINT:
			json = Text.unsigned(Record.get_varint(_record))
		Record.BOOL:
			json = "true" if _record.get_u8() != 0 else "false"
		Record.FLOAT32:
			json = _floats.format(_record.get_float(), true)
		Record.FLOAT64:
			json = _floats.format(_record.get_double(), false)
		Record.TEXT:
			json = Text.quote_utf8(_bytes())
		Record.BYTES:
			json = '"' + Text.to_hex(_bytes()) + '"'
	return json
