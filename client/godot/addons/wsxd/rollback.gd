# Sending a tick again makes the daemon discard its old version and all later ticks. If that line
# were simply shed, a later confirm would make the old version final: a false alarm. So the earliest
# such line is held back as the "rewind", and no tick or confirm is queued before it.

const Inbox := preload("inbox.gd")
const WsxdLink := preload("link.gd")
const WsxdMatch := preload("match.gd")

const NO_TICK := WsxdMatch.NO_TICK

var described := NO_TICK
var queued := NO_TICK

var _link: WsxdLink
var _match: WsxdMatch
var _confirmed := NO_TICK
var _confirm_out := NO_TICK
var _final := NO_TICK  # the last that was confirmed on any connection
var _rewind_tick := NO_TICK
var _rewind_line := ""
var _warned := false


func _init(link: WsxdLink, current: WsxdMatch) -> void:
	_link = link
	_match = current


# The daemon holds no unconfirmed tick of an earlier connection.
func start_connection() -> void:
	forget_unconfirmed()
	described = NO_TICK
	queued = NO_TICK
	_confirmed = NO_TICK
	_confirm_out = NO_TICK
	_rewind_tick = NO_TICK


func forget_unconfirmed() -> void:
	_final = int(max(_final, _confirmed))
	if _match.options.rollback:
		_match.history.forget_from(_final + 1)


func confirm(tick: int) -> void:
	_confirmed = int(max(_confirmed, min(tick, described)))
	settle(WsxdLink.ESSENTIAL)


func loaded(tick: int) -> void:
	described = tick
	queued = int(min(queued, tick))
	_confirmed = int(min(_confirmed, tick))
	_confirm_out = int(min(_confirm_out, tick))
	_final = int(min(_final, tick))


# Notes that a tick's line found no room.
func shed(tick: int, line: String, size: int) -> void:
	_link.stats.shed_ticks += 1
	_match.shed += 1
	var beyond_buffer := not _link.waits and size > _link.outbox.limit(WsxdLink.ESSENTIAL)
	var never_fits := size > Inbox.MAX_LINE or beyond_buffer and not _link.offers("stream")
	if never_fits and not _warned:
		_link.complain("a tick is too large for the client's buffer: raise buffer_bytes")
		_warned = true
	if would_replace(tick):
		_rewind_tick = tick
		_rewind_line = line
		if never_fits:
			_link.abandon()  # which discards the old version too


func would_replace(tick: int) -> bool:
	var earliest := _rewind_tick == NO_TICK or tick <= _rewind_tick
	return _match.options.rollback and tick <= queued and earliest


# Queues what is owed, and returns whether nothing is left.
func settle(priority: int) -> bool:
	if not _match.is_open or not _match.options.rollback:
		return true
	if _rewind_tick != NO_TICK:
		if not _link.send(_rewind_line, priority):
			return false
		_link.stats.shed_ticks -= 1
		_match.shed -= 1
		queued = _rewind_tick
		_rewind_tick = NO_TICK
	var tick := int(min(_confirmed, queued))
	if tick > _confirm_out:
		if not _link.send('{"type":"confirm","tick":' + str(tick), priority):
			return false
		_confirm_out = tick
	return true
