extends "connection.gd"
# The client, with the calls of the other languages. No call fails or waits for the daemon, and
# without a daemon each does nothing. wsxd.gd adds what is Godot's own.

const Record := preload("record.gd")
const WsxdState := preload("state.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const HAND_OVER_MS := 100
const HASHES := {"engine": 0, "mods": 0, "components": [], "contributors": []}

var _state := WsxdState.new()
var _probe := WsxdState.new()  # for checkpoints, since the tick's description may be under way


# Starts a match, and ends the last one if that is still open. match.gd lists the options.
func begin(id: String, options := {}) -> void:
	_begin(id, options)


# For wsxd.gd, since Godot 3 and 4 have no common way to call a parent's method.
func _begin(id: String, options: Dictionary) -> void:
	end()
	var next := WsxdMatch.new()
	next.configure(id, options, _link)
	if not next.is_open:
		return
	_match = next
	_state.active = false
	trace.start_match(next)
	_evidence.start_match(next.history)
	_ticks = WsxdTicks.new(_link, next, trace, _evidence)
	_announce_match()


# Says that the match is over. Without it, the recording notes a crash.
func end() -> void:
	if not _match.is_open:
		return
	if not _ticks.rollback.settle(WsxdLink.URGENT):
		_link.abandon()
	_hand_over(HAND_OVER_MS)
	_match.is_open = false
	_link.send_control('{"type":"end"' + _match.shed_member())
	flush()


# Sets the players' input of the next tick. A replay hands it back as the event's "input".
func input(value) -> void:
	if _recording():
		_ticks.input_json = _json.write(value)
		if _json.failed:
			_ticks.input_json = ""
			_link.complain("an input holds an object or a cycle, and was left out: pass plain values")


# A replay hands these back as the event's "data".
func input_bytes(data) -> void:
	input_json('"' + Text.to_hex(data) + '"')


# A replay hands this back as the event's "input_json".
func input_json(json: String) -> void:
	if _match.is_open:
		_ticks.input_json = Text.one_line(json)


func watch_json(json: String) -> void:
	if _match.is_open:
		_ticks.watch_json = Text.one_line(json)


# Starts the description of a tick, which send completes.
func state(tick: int) -> WsxdState:
	_state.active = false
	_state.tick = tick
	if _recording():
		_state.start(tick, _match.options.components, _match.periods)
	return _state


# Queues the described tick, with the input and trace given since the last one.
func send() -> void:
	if not _state.active:
		_ticks.skip(_state.tick)
		return
	var hashes: Dictionary = _state.finish()
	var record = _state.take_record()
	if record == null and _match.options.details != "none":
		_link.stats.shed_details += 1
	if _state.watched:
		_ticks.watch_json = ""
	_send_tick(_state.tick, hashes, Versions.utf8("") if record == null else record, "")


# Queues a tick whose hashes ("engine", "mods", "components", "contributors") or JSON the game made.
func send_own(tick: int, hashes: Dictionary, detail_json := "") -> void:
	var complete := Options.complete(hashes, HASHES, _link)
	_send_tick(tick, complete, Versions.utf8(""), Text.one_line(detail_json))


# Starts a description that is only hashed: pass its digest() to trace.checkpoint.
func probe() -> WsxdState:
	_probe.active = false
	if _recording():
		_probe.start(1, _match.options.components, _match.periods)  # due are those that always are
	return _probe


# With rollback: all ticks up to this one are final.
func confirm(tick: int) -> void:
	if _recording() and _match.options.rollback:
		_ticks.rollback.confirm(tick)


# Answers the event "want-detail", with "" if the state is gone.
func detail(tick: int, json: String) -> void:
	var record = Record.with_json(Versions.utf8(""), Record.DETAIL_JSON, Text.one_line(json))
	_evidence.answer(tick, record, "")


# Reports the game's own sync check. Reasons are dictionaries with "code" and "text".
func check(tick: int, ok: bool, reasons := []) -> void:
	if _recording():
		var message := {"type": "check", "tick": tick, "ok": ok}
		if reasons.size() > 0:
			message["reasons"] = reasons
		_link.send_other(_json.write(message).trim_suffix("}"), WsxdLink.ESSENTIAL)


# Adds a line to the game's log in bundles.
func log_line(text: String) -> void:
	_link.send_other('{"type":"log","text":' + Text.quote(text), WsxdLink.OPTIONAL)


func _recording() -> bool:
	return _link.writable and _match.is_open


func _send_tick(tick: int, hashes: Dictionary, record, own_json: String) -> void:
	if not _link.offers("stream"):
		_link.read()  # the game need not have polled yet
	if not _recording():
		_ticks.skip(tick)
		return
	_replay.before_tick(tick)
	_ticks.send(tick, hashes, record, own_json)
	_replay.after_tick(tick)
