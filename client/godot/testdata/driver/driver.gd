# Turns the commands of client/conformance/README.md into calls.

const Client := preload("res://addons/wsxd/client.gd")
const Words := preload("words.gd")

const FIELD_TYPES := {
	"units[].x": "fixed16",
	"units[].mood": ["idle", '"angry"'],
	"ram": [{"offset": 0, "size": 2, "name": "pc"}, {"offset": 2, "size": 14, "name": "stack"}],
}
const OTHER_OPTIONS := {
	"tick_ms": 16667 / 1000.0,
	"hash_version": 3,
	"content": "c0ffee",
	"mod_list": ["a"],
	"spectator": true,
	"resume": true,
	"owner_id": -1,
	"lobby_id": 7,
}

var client := Client.new()

var _state = client.probe()
var _saved := PoolByteArray()


# Returns what the command prints, if anything.
func run(w: Words) -> String:
	if w.all.size() == 0 or _describe(w) or _trace(w) or _call(w):
		return ""
	var answer := ""
	match w.all[0]:
		"due":
			answer = str(_state.due(w.text(1))).to_lower()
		"next":
			answer = _summary(client.next_event(w.number(1)))
		"stats":
			answer = "%s %s %s %s %s %s" % client.stats().values()
		"close":
			answer = str(client.close()).to_lower()
		_:
			assert(false, "unknown command")
	return answer


func _wsxd_save():
	if _saved.size() == 0:
		return null
	return _saved


func _wsxd_load(tick: int, data: PoolByteArray) -> bool:
	if data.size() > 0:
		_saved = data
		client.trace.at("load", 0)
		client.log_line(str(tick))
	return data.size() > 0


func _describe(w: Words) -> bool:
	var name := w.text(1)
	match w.all[0]:
		"state":
			_state = client.state(w.number(1))
		"object":
			_state.open_object(name)
		"array":
			_state.open_array(name)
		"watch":
			_state.open_watch()
		"pop":
			_state.close()
		"int":
			_state.put_int(name, w.number(2))
		"uint":
			_state.put_uint(name, w.number(2, 16))
		"bool":
			_state.put_bool(name, w.number(2) != 0)
		"f32":
			_state.put_float32(name, w.float_of(2, true))
		"f64":
			_state.put_float(name, w.float_of(2, false))
		"string":
			_state.put_string(name, w.text(2))
		"bytes":
			_state.put_bytes(name, w.bytes(2))
		"zeros":
			_state.put_bytes(name, w.zeros(2))
		"send":
			client.send()
		_:
			return false
	return true


func _trace(w: Words) -> bool:
	match w.all[0]:
		"trace":
			client.trace.at(w.text(1), w.number(2), w.number(3) != 0)
		"tracehere":
			client.trace.note(w.number(1))
		"enter":
			client.trace.enter(w.text(1))
		"exitscope":
			client.trace.leave()
		"entity":
			client.trace.entity(w.number(1))
		"entityname":
			client.trace.entity(w.text(1))
		"checkpoint":
			client.trace.checkpoint(w.text(1), w.number(2, 16))
		"checkpointstate":
			var probe = client.probe()
			probe.open_object(w.text(2))
			probe.put_int("x", w.number(3))
			client.trace.checkpoint(w.text(1), probe.digest())
		_:
			return false
	return true


func _call(w: Words) -> bool:
	match w.all[0]:
		"open":
			_open(w)
		"saves":
			_saved = w.bytes(1) + w.zeros(2)
		"begin":
			client.begin(w.text(1), _match_options(w))
		"tick":
			var hashes := {"engine": w.number(2, 16), "mods": w.number(3, 16)}
			hashes["components"] = w.hashes(4)
			hashes["contributors"] = w.hashes(5)
			client.send_own(w.number(1), hashes, w.text(6))
		"input":
			client.input_json(w.text(1))
		"inputbytes":
			client.input_bytes(w.bytes(1))
		"watchjson":
			client.watch_json(w.text(1))
		"confirm":
			client.confirm(w.number(1))
		"detail":
			client.detail(w.number(1), w.text(2))
		"check":
			var reasons := [{"code": w.number(2), "text": w.text(3)}] if w.all.size() > 2 else []
			client.check(w.number(1), reasons.empty(), reasons)
		"log":
			client.log_line(w.text(1))
		"join":
			client.lobby.join(w.text(1), w.text(2), w.text(3))
		"leave":
			client.lobby.leave()
		"members":
			var keys := {"mlg.ws": "1", "wsxd.ext": "1"}
			var member := {"id": w.number(2, 16), "name": w.text(3), "keys": keys}
			client.lobby.members(w.number(1, 16), [member])
		"packet":
			client.lobby.packet(w.number(1, 16), w.bytes(2))
		"flush":
			client.flush()
		"end":
			client.end()
		_:
			return false
	return true


func _open(w: Words) -> void:
	client.close()
	client.free()
	client = Client.new()
	client.open(
		{
			"game": "driver",
			"build": "1.0",
			"env": {"flags": "-O2"},
			"address": w.text(1),
			"token": w.text(2),
			"buffer_bytes": w.number(3),
			"wait": w.number(4) != 0,
			"listener": self if w.number(5) != 0 else null,
		}
	)


func _match_options(w: Words) -> Dictionary:
	var flags := w.text(2)
	var options := OTHER_OPTIONS.duplicate() if "x" in flags else {}
	var switches := {"r": "rollback", "a": "authority", "t": "compare_trace", "i": "compare_input"}
	for flag in switches:
		options[switches[flag]] = flag in flags
	options["details"] = "none" if "n" in flags else "pull" if "p" in flags else "push"
	options["field_types"] = FIELD_TYPES if "f" in flags else {}
	options["components"] = w.list(3)
	options["contributors"] = []
	var listed := w.list(4)
	for i in range(0, listed.size(), 3):
		options.contributors.append(
			{"name": listed[i], "version": int(listed[i + 1]), "every": int(listed[i + 2])}
		)
	options["setup_json"] = w.text(5)
	options["keep_ticks"] = w.number(6)
	options["keep_bytes"] = w.number(7)
	return options


func _summary(e: Dictionary) -> String:
	var parts := [e.get("type", "none")]
	match parts[0]:
		"welcome":
			parts = ["connected"]
			for key in e["keys"]:
				parts += [key, e["keys"][key]]
		"error":
			parts += [e.message]
		"desync":
			parts += [e.tick, e.exact, e.contrib, e.message] + e.peers + ["/"] + e.differing
		"bundle":
			parts += [e.tick, e.path, e.suspect]
		"want-detail":
			parts += [e.tick]
		"packet":
			parts += [Client.Text.quote_hash(e.peer).lstrip('"0').rstrip('"'), e.reliable, e.data]
		"replay":
			parts += [e.firstTick, e.lastTick, round(e.get("tickMs", 0) * 1000)]
			parts += [e["match"], e.setup_json]
		"input":
			parts += [e.tick, e.input_json, "" if e.data == null else e.data]
	var words := PoolStringArray()
	for part in parts:
		var is_text: bool = part is String or part is PoolByteArray
		words.append(Words.escape(part if is_text else str(part).to_lower()))
	return words.join(" ")
