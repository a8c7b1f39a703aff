# Keeps states for pulled details: the newest whole, and each older one as a patch from the one
# after it. So the oldest can simply go.

const Differ := preload("differ.gd")
const Patch := preload("patch.gd")
const Record := preload("record.gd")

const NO_KEEP := 1 << 62
const OVERHEAD := 32  # counted for each entry
# Bounds the copying for the oldest tick, so that it is found before the daemon gives up.
const MAX_SEARCH := 1 << 31
const STEP_COST := 16 << 10  # going back one tick takes about as long as copying this much

var max_ticks := 0
var max_bytes := 0
var keep_from := NO_KEEP  # the daemon may still ask for the ticks from here on
var full := false  # of such ticks, until keep_from moves
var used := false  # the game leaves its states to the client
# Entries have "tick" and "trace". The newest has "record", and the others have "steps".
var newest := {}
var older := []

var _bytes := 0  # of the older ones
var _differ := Differ.new()
var _found := {}  # where a search rests: "record", and its "index" among the older ones


func forget_from(tick: int) -> void:
	if older.size() > 0 and older[0].tick >= tick:
		older.clear()
		_bytes = 0
	while newest.size() > 0 and newest.tick >= tick:
		if older.size() == 0:
			newest = {}
		else:
			var entry: Dictionary = older.pop_back()
			_bytes -= _size(entry)
			var record = Patch.apply(newest.record, entry.steps)
			newest = {"tick": entry.tick, "trace": entry.trace, "record": record}
	if _found.get("index", -1) >= older.size():
		_found = {}


# Returns true if the state must be pushed instead, since those that may be asked for leave no room.
func keep(tick: int, record, trace: String) -> bool:
	forget_from(tick)
	if record.size() == 0 or record.size() > Record.MAX_SIZE:
		return false
	if newest.size() > 0 and not full:
		var steps = _differ.steps(record, newest.record)
		_push({"tick": newest.tick, "trace": newest.trace, "steps": steps}, record.size(), trace)
	if not full:
		used = true
		newest = {"tick": tick, "trace": trace, "record": record}
	return full


# Goes on looking for a tick. Returns null if the budget of bytes ran out, and {} if it is not kept.
func search(tick: int, budget: int):
	if older.size() == 0 or tick < older[0].tick or tick >= newest.tick:
		_found = {}
		return newest if newest.get("tick", -1) == tick else {}
	if _found.size() == 0:
		_found = {"record": newest.record, "index": older.size()}
	while budget > 0:
		var entry: Dictionary = older[_found.index - 1]
		var record = Patch.apply(_found.record, entry.steps)
		if entry.tick <= tick:
			_found = {}
			return {"tick": tick, "trace": entry.trace, "record": record} if entry.tick == tick else {}
		_found = {"record": record, "index": _found.index - 1}
		budget -= record.size() + STEP_COST
	return null


func _push(entry: Dictionary, next_size: int, next_trace: String) -> void:
	var room := max_bytes - next_size - next_trace.length() - _size(entry)
	var most := MAX_SEARCH / (next_size + STEP_COST)
	while older.size() > 0 and older[0].tick < keep_from:
		if _bytes <= room and older.size() < most and older.size() + 2 <= max_ticks:
			break
		_bytes -= _size(older.pop_front())
		if _found.get("index", 0) > 1:
			_found["index"] -= 1
		else:
			_found = {}
	if _bytes > room or older.size() >= most:
		full = entry.tick >= keep_from
	else:
		older.append(entry)
		_bytes += _size(entry)


func _size(entry: Dictionary) -> int:
	return entry.steps.size() + entry.trace.length() + OVERHEAD
