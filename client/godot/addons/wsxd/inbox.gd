# Turns the bytes from the daemon into events.

const JsonReader := preload("json_reader.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const MAX_LINE := 24 << 20
const MAX_EVENTS := 256

# The members that an event of each type always has. Other types are a newer daemon's.
const EVENTS := {
	"welcome": {"keys": {}, "features": []},
	"error": {"message": ""},
	"desync":
	{"tick": 0, "exact": false, "peers": [], "differing": [], "contrib": "", "message": ""},
	"bundle": {"tick": 0, "path": "", "suspect": ""},
	"packet": {"reliable": false, "data": ""},
	"want-detail": {"tick": 0},
	"want-whole": {},
	"keep": {"tick": 0},
	"replay": {"match": "", "firstTick": 0, "lastTick": 0},
	"input": {"tick": 0},
	"replay-end": {},
	"save": {},
	"load": {"tick": 0, "data": ""},
	"break": {"tick": 0, "entry": -1},
}

var events := []
var features := []

var _reader := JsonReader.new()
var _cut = Versions.utf8("")  # the start of a character
var _parts := []  # of a line
var _size := 0


func is_full() -> bool:
	return events.size() >= MAX_EVENTS


# Returns false once a line is beyond the limit.
func add(bytes) -> bool:
	_cut.append_array(bytes)
	var whole := Text.whole_characters(_cut)
	var lines = Versions.slice(_cut, 0, whole).get_string_from_utf8().split("\n")
	_cut = Versions.slice(_cut, whole, _cut.size())
	for i in lines.size():
		if i > 0:
			_parse(Text.join(_parts, ""))
			_parts = []
			_size = 0
		_parts.append(lines[i])
		_size += lines[i].length() + 1
	return _size <= MAX_LINE


func _parse(line: String) -> void:
	var event := _reader.read(line)
	var type = event.get("type")
	if typeof(type) != TYPE_STRING or not EVENTS.has(type):
		return
	var usual: Dictionary = EVENTS[type].duplicate(true)
	for key in usual:
		if typeof(event.get(key)) == TYPE_NIL:
			event[key] = usual[key]
		elif typeof(event[key]) != typeof(usual[key]):
			return
	match type:
		"welcome":
			features = event.features
		"replay":
			_keep_json(event, "setup", line)
		"input":
			_keep_json(event, "input", line)
			event["data"] = Text.from_hex(event.input) if typeof(event.input) == TYPE_STRING else null
		"packet":
			event["peer"] = Text.to_integer(str(event.get("peer")))
			event["data"] = Text.from_hex(event.data)
			if event.peer == null or event.data == null:
				return
	events.append(event)


func _keep_json(event: Dictionary, key: String, line: String) -> void:
	var json := ""
	if typeof(event.get(key)) == TYPE_NIL:
		event[key] = null
	else:
		json = line.substr(_reader.spans[key][0], _reader.spans[key][1]).strip_edges()
	event[key + "_json"] = json
