# Follows a replay on one connection: its inputs, snapshots and the break.

const Inbox := preload("inbox.gd")
const WsxdLink := preload("link.gd")
const WsxdMatch := preload("match.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const NO_TICK := WsxdMatch.NO_TICK
const START_OF_TICK := -1
const MAX_SNAPSHOT := (Inbox.MAX_LINE - 64) / 4 * 3  # what fits a line as base64

var held := {}  # a save or a load that waits for the ticks before it

var _link: WsxdLink
var _begun := false
var _latest := NO_TICK  # that was sent or loaded
var _given := NO_TICK  # of the last input that the game got
var _next := NO_TICK  # whose trace is being made
var _stop := {}  # the break, which happens once


func _init(link: WsxdLink) -> void:
	_link = link


static func offers_snapshots(game) -> bool:
	if not is_instance_valid(game):
		return false
	return game.has_method("_wsxd_save") and game.has_method("_wsxd_load")


func start_connection(replaying: bool) -> void:
	_begun = replaying
	held = {}
	_stop = {}
	_move_to(NO_TICK, NO_TICK)


# Whether the game has inputs that it has yet to run.
func owes_ticks() -> bool:
	return _given > _latest


func follow(event: Dictionary) -> void:
	if event.type == "replay":
		_begun = true
		_move_to(NO_TICK, event.firstTick)
	elif _begun and event.type == "input":
		if not owes_ticks():
			_next = event.tick
		_given = event.tick
		_break_at_start()
	elif _begun and event.type == "break":
		_stop = event
	elif _begun and event.type in ["save", "load"]:
		held = event


func break_at_entry(entry: int) -> void:
	if _stop.size() > 0 and _stop.tick == _next and _stop.entry == entry:
		_break_here("trace entry %d" % entry)


func before_tick(tick: int) -> void:
	if _stop.size() > 0 and _stop.tick == tick:
		_break_here("the end")


func after_tick(tick: int) -> void:
	_latest = tick
	_next = tick + 1
	_break_at_start()


# Does the held save or load, and returns the tick that was loaded, if any.
func run_held(game, in_match: bool) -> int:
	var event := held
	held = {}
	if not offers_snapshots(game):
		_refuse("the game offers no snapshots: give it _wsxd_save and _wsxd_load")
	elif not in_match:
		_refuse("the game has no match to save or load")
	elif event.type == "save":
		_save(game)
	elif _load(game, event):
		_move_to(event.tick, event.tick + 1)
		return event.tick
	return NO_TICK


func _move_to(tick: int, next: int) -> void:
	_latest = tick
	_given = tick
	_next = next


func _save(game) -> void:
	if _latest == NO_TICK:
		_refuse("the game has run no tick to save")
		return
	var data = game.call("_wsxd_save")
	if typeof(data) != Versions.BYTES:
		_refuse("the game could not save: _wsxd_save returned no bytes")
	elif data.size() > MAX_SNAPSHOT:
		_refuse("the game's snapshot does not fit a line of 24 MiB as base64: compress it")
	else:
		_answer(',"data":"' + Text.to_base64(data) + '"')


func _load(game, event: Dictionary) -> bool:
	var data = Marshalls.base64_to_raw(event.data) if event.data != "" else Versions.utf8("")
	if data.size() == 0 and event.data != "":
		_refuse("the snapshot to load is not base64")
		return false
	var result = game.call("_wsxd_load", event.tick, data)
	if typeof(result) != TYPE_BOOL or not result:
		_refuse("the game could not load: _wsxd_load did not return true")
		return false
	return true


func _refuse(reason: String) -> void:
	_answer(',"error":' + Text.quote(reason))


func _answer(member: String) -> void:
	var waited: bool = _link.waits
	_link.waits = true
	_link.send('{"type":"snapshot","tick":' + str(int(max(_latest, 0))) + member, WsxdLink.URGENT)
	_link.write()
	_link.waits = waited


func _break_at_start() -> void:
	if _stop.size() > 0 and _stop.entry <= START_OF_TICK and _stop.tick == _next and owes_ticks():
		_break_here("the start")


func _break_here(place: String) -> void:
	var where := "%s of tick %s" % [place, str(_stop.tick)]
	_stop = {}
	_link.write()
	if Versions.has_debugger():
		printerr("wsxd: stopping at " + where)
		breakpoint  # the game's own call is a few frames up
	else:
		printerr("wsxd: no debugger is attached to stop at " + where)
