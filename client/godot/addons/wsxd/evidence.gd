# Sends states and traces: with their ticks, or when the daemon asks.

const Differ := preload("differ.gd")
const WsxdHistory := preload("history.gd")
const WsxdLink := preload("link.gd")
const Patch := preload("patch.gd")
const Record := preload("record.gd")
const RecordJson := preload("record_json.gd")
const Versions := preload("versions.gd")

# Up to this size the game's own JSON goes as it is, so that the daemon reports a fault at once.
const MAX_PLAIN := 16 << 10
const MAX_WANTED := 64
const SEARCH_BYTES := 32 << 20  # for each poll, so that the game's frame goes on

var history := WsxdHistory.new()
var wanted := []  # ticks that the daemon waits for

var _link: WsxdLink
var _base = Versions.utf8("")  # the record of the last state that was queued
var _last_size := 0  # of the last evidence that the next may be as large as
var _differ := Differ.new()
var _json := RecordJson.new()


func _init(link: WsxdLink) -> void:
	_link = link


func start_match(kept: WsxdHistory) -> void:
	history = kept
	wanted = []
	_last_size = 0


func forget_base() -> void:
	_base = Versions.utf8("")


# While the socket refuses bytes, this spares the game making a line that has no room.
func is_hopeless() -> bool:
	if _link.waits or _link.outbox.size <= _link.unflushed:
		return false
	return not _link.outbox.fits(_last_size, WsxdLink.OPTIONAL) and not _link.may_exceed(_last_size)


# Completes a line and sends it. A plain one has a detail already, so it cannot have a state.
func send(line: String, record, trace: String, plain: bool) -> bool:
	if record.size() > Record.MAX_SIZE:
		return false
	var streamed: bool = _link.offers("stream") and not plain and record.size() > 0
	streamed = streamed and (record[0] <= Record.WATCH or record.size() > MAX_PLAIN)
	var state = (
		Patch.member(record, _differ.steps(_base, record)) if streamed else _json.members(record)
	)
	if state == null:
		return false
	_last_size = trace.length() + state.length()
	if not _link.send(line + trace + state, WsxdLink.OPTIONAL):
		return false
	if streamed:
		_base = record
		_last_size = 0
	return true


func answer(tick: int, record, trace: String) -> void:
	if not _link.writable:
		return
	if record.size() > 0:
		if send(_line(tick), record, trace, false):
			return
		_link.stats.shed_details += 1
	_link.send(_line(tick) + ',"detail":null', WsxdLink.ESSENTIAL)


func want(tick: int) -> void:
	if wanted.size() < MAX_WANTED:
		wanted.append(tick)
		serve(SEARCH_BYTES)
	else:
		answer(tick, Versions.utf8(""), "")


func serve(budget: int) -> void:
	while wanted.size() > 0:
		var kept = history.search(wanted[0], budget)
		if kept == null:
			return
		answer(wanted.pop_front(), kept.get("record", Versions.utf8("")), kept.get("trace", ""))


# Sends the kept states that the daemon may still ask for, newest first, until the deadline.
func hand_over(deadline: int) -> void:
	var first: int = 0 if history.keep_from == WsxdHistory.NO_KEEP else history.keep_from
	var entry: Dictionary = history.newest
	if entry.get("tick", -1) < first:
		return
	var record = entry.record
	var steps = _differ.steps(_base, record)
	forget_base()
	var index: int = history.older.size()
	while _link.send(_line(entry.tick) + entry.trace + Patch.member(record, steps), WsxdLink.OPTIONAL):
		index -= 1
		if index < 0 or history.older[index].tick < first or _link.now() > deadline:
			return
		entry = history.older[index]
		steps = entry.steps
		record = Patch.apply(record, steps)


func _line(tick: int) -> String:
	return '{"type":"detail","tick":' + str(tick)
