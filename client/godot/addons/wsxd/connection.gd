extends Node
# The calls that open, poll and close. client.gd adds those of a match.
# Scripts that serve as types have a prefix, since a game's own class of that name would win.

const WsxdEvidence := preload("evidence.gd")
const WsxdHistory := preload("history.gd")
const JsonWriter := preload("json_writer.gd")
const WsxdLink := preload("link.gd")
const WsxdLobby := preload("lobby.gd")
const WsxdMatch := preload("match.gd")
const Options := preload("options.gd")
const WsxdReplay := preload("replay.gd")
const WsxdTicks := preload("ticks.gd")
const WsxdTrace := preload("trace.gd")

const CLOSE_MS := 2000
const DEFAULTS := {
	"game": "",
	"build": "",
	"env": {},
	"address": "",
	"token": "",
	"buffer_bytes": 0,
	"wait": false,
	"listener": null,
}
const OWN_EVENTS := ["want-whole", "keep", "save", "load", "break"]

var trace: WsxdTrace
var lobby: WsxdLobby
# Whether "wsxd replay" launched the game.
var replaying: bool = OS.get_environment("WSXD_REPLAY") == "1"

var _options := {}  # empty unless open
var _was_opened := false
var _link := WsxdLink.new()
var _match := WsxdMatch.new()
var _json := JsonWriter.new()
var _replay: WsxdReplay
var _evidence: WsxdEvidence
var _ticks: WsxdTicks


func _init() -> void:
	_replay = WsxdReplay.new(_link)
	_evidence = WsxdEvidence.new(_link)
	trace = WsxdTrace.new(_link, _replay)
	lobby = WsxdLobby.new(_link)
	_ticks = WsxdTicks.new(_link, _match, trace, _evidence)


# Connects, if there is a daemon, within a quarter of a second.
func open(options := {}) -> void:
	if _options.size() > 0:
		_link.complain("open was ignored, since the client is open: call it in _ready, or close first")
		return
	_was_opened = true
	_options = Options.complete(options, _defaults(), _link)
	_link.waits = _options.wait or replaying
	var capacity: int = _options.buffer_bytes
	_link.outbox.capacity = int(max(capacity, 16 << 10)) if capacity != 0 else 8 << 20
	_link.dial_soon()
	_dial(5000 if _link.waits else 250)


func has_daemon() -> bool:
	return _link.attached


func stats() -> Dictionary:
	var counts: Dictionary = _link.stats.duplicate()
	counts["queued_bytes"] = _link.outbox.size
	return counts


# Hands the socket as much as it takes at once.
func flush() -> void:
	_link.write()
	if _link.writable and _ticks.rollback.settle(WsxdLink.ESSENTIAL) and _link.unflushed > 0:
		_link.write()


# Flushes, and returns the next event or {}. A negative wait lasts while there is a daemon.
func next_event(wait_ms := 0) -> Dictionary:
	var deadline: int = _link.now() + wait_ms
	var event := _poll(wait_ms != 0)
	while event.size() == 0 and (_link.attached if wait_ms < 0 else _link.now() < deadline):
		OS.delay_usec(200)
		event = _poll(true)
	return event


# Hands over what is queued, for at most two seconds unless the client waits.
# Returns false if there was a daemon and ticks or lines did not reach it.
func close() -> bool:
	if _link.attached:
		var deadline: int = WsxdLink.NEVER if _link.waits else _link.now() + CLOSE_MS
		_evidence.serve(WsxdHistory.MAX_SEARCH)
		if _ticks.rollback.settle(WsxdLink.URGENT) and _match.is_open:
			_hand_over(CLOSE_MS >> 1)
		if _match.is_open and _match.shed > 0:
			# No end will tell of the last ones.
			var line := '{"type":"log","text":"the wsxd client shed ticks"'
			_link.send(line + _match.shed_member(), WsxdLink.URGENT)
		_link.finish(deadline)
	_options = {}
	return _link.stats.connections == 0 or _link.stats.shed_ticks + _link.stats.lost_bytes == 0


func _defaults() -> Dictionary:
	return DEFAULTS


func _poll(waiting: bool) -> Dictionary:
	if not _link.attached and _options.size() > 0:
		_dial(0)
	if _link.complaints.size() > 0:
		return {"type": "error", "message": _link.complaints.pop_front()}
	_evidence.serve(WsxdEvidence.SEARCH_BYTES)
	while _link.attached:
		flush()
		if not _run_held(waiting):
			break
		if _link.inbox.events.size() > 0:
			var event: Dictionary = _link.inbox.events.pop_front()
			if _is_for_game(event):
				return event
		elif _link.writable:
			break
		else:
			_link.detach()
			return {"type": "disconnected"}
	return {}


func _is_for_game(event: Dictionary) -> bool:
	_replay.follow(event)
	if event.type == "want-whole":
		_evidence.forget_base()
	elif event.type == "keep":
		_match.history.keep_from = event.tick
		_match.history.full = false
	elif event.type == "want-detail" and _match.history.used:
		_evidence.want(event.tick)
		return false
	return not event.type in OWN_EVENTS


# Returns whether later events may follow. A game that waits has no tick left to run.
func _run_held(waiting: bool) -> bool:
	if _replay.held.size() == 0 or _replay.owes_ticks() and not waiting:
		return _replay.held.size() == 0
	if _replay.held.type == "load":
		_evidence.serve(WsxdHistory.MAX_SEARCH)  # while the states that were asked for are there
	var loaded: int = _replay.run_held(_options.listener, _match.is_open)
	if loaded != WsxdMatch.NO_TICK:
		_ticks.rollback.loaded(loaded)
		if _match.history.keep_from != WsxdHistory.NO_KEEP:
			_match.history.keep_from = int(min(_match.history.keep_from, loaded + 1))
		_ticks.start_next()  # what loading traced is part of no tick
	return true


func _dial(patience_ms: int) -> void:
	if not _link.dial(_options, patience_ms):
		return
	_replay.start_connection(replaying)
	_evidence.forget_base()
	var hello := {"type": "hello", "protocol": 1}
	var snapshots: bool = WsxdReplay.offers_snapshots(_options.listener)
	var members := {
		"game": _options.game,
		"build": _options.build,
		"can": ["break", "snapshots"] if snapshots else ["break"],
		"token": _link.address.token,
		"env": _options.env,
	}
	for key in members:
		if members[key]:
			hello[key] = members[key]
	_link.send_control(_json.write(hello).trim_suffix("}"))
	lobby.start_connection()
	if _match.is_open:
		_announce_match()
		trace.lost = true  # its start was not recorded
	flush()


func _announce_match() -> void:
	_ticks.rollback.start_connection()
	if _link.writable:
		_link.send_control(_match.begin_line())
		_match.started = true


# Each state costs GDScript a checksum, so this has a time of its own.
func _hand_over(within_ms: int) -> void:
	if _link.writable and _link.offers("stream"):
		_ticks.rollback.forget_unconfirmed()
		_evidence.hand_over(WsxdLink.NEVER if _link.waits else _link.now() + within_ms)
