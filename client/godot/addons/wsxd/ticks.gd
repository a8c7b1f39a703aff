# Queues the ticks of one match, and sheds what has no room.

const WsxdEvidence := preload("evidence.gd")
const WsxdLink := preload("link.gd")
const WsxdMatch := preload("match.gd")
const Record := preload("record.gd")
const WsxdRollback := preload("rollback.gd")
const Text := preload("text.gd")
const WsxdTrace := preload("trace.gd")
const Versions := preload("versions.gd")

# Marks a tick that lacks a trace or an input which counts toward its hash.
const PARTIAL := ',"partial":true'

var rollback: WsxdRollback
# For the next tick.
var input_json := ""
var watch_json := ""

var _link: WsxdLink
var _match: WsxdMatch
var _trace: WsxdTrace
var _evidence: WsxdEvidence


func _init(link: WsxdLink, current: WsxdMatch, trace: WsxdTrace, evidence: WsxdEvidence) -> void:
	_link = link
	_match = current
	_trace = trace
	_evidence = evidence
	rollback = WsxdRollback.new(link, current)


# Takes the hashes, and the state as a record or as the game's own JSON.
func send(tick: int, hashes: Dictionary, record, own_json: String) -> void:
	var options: Dictionary = _match.options
	var trace: String = _trace.finish()
	rollback.described = tick
	var settled: bool = rollback.settle(WsxdLink.ESSENTIAL)
	var detail_is_hash: bool = hashes.engine == 0 and hashes.components.size() == 0 and own_json != ""
	var line: String = '{"type":"tick","tick":' + str(tick) + _match.shed_member()
	var partial: bool = options.compare_trace and (_trace.lost or _trace.lacks_sites)
	line += (PARTIAL if partial else "") + _hash_members(hashes, detail_is_hash)
	if input_json != "":
		line += ',"input":' + input_json  # never shed alone: a replay would run without it
	if detail_is_hash:
		line += ',"detail":' + own_json
	var nothing = Versions.utf8("")
	var detail = Record.with_json(record, Record.DETAIL_JSON, own_json)
	var state = Record.with_json(detail, Record.WATCH_JSON, watch_json)
	var pushing: bool = options.details == "push"
	if options.details == "pull":
		pushing = _match.history.keep(tick, state if detail.size() > 0 else nothing, trace)
	if detail.size() == 0 or detail_is_hash or options.details == "none":
		# No detail will be asked of the client, so the trace and the watch go now.
		var watch := "" if options.details == "none" else watch_json
		state = Record.with_json(nothing, Record.WATCH_JSON, watch)
		pushing = trace != "" or state.size() > 0
	var hopeful: bool = settled and pushing and not _evidence.is_hopeless()
	if hopeful and _evidence.send(line, state, trace, detail_is_hash):
		rollback.queued = tick
	else:
		_send_essentials(tick, line, "" if partial else trace, settled, pushing)
	if _link.offers("stream") and options.details == "push" and state.size() > 0:
		_link.write()  # the game may crash before it polls
	start_next()


# Counts a tick that is not sent.
func skip(tick: int) -> void:
	if _match.is_open:
		if rollback.would_replace(tick):
			_link.abandon()  # or its old version would become final
		_link.stats.shed_ticks += 1
		_match.shed += 1
		start_next()


func start_next() -> void:
	_match.started = true
	input_json = ""
	watch_json = ""
	_trace.start_tick()


# Sends the tick without its detail. A compared trace goes too, or else the line says so.
func _send_essentials(tick: int, line: String, trace: String, settled: bool, shed: bool) -> void:
	var sent := false
	if _match.options.compare_trace and _trace.has_entries() and trace != "":
		sent = settled and _link.send(line + trace, WsxdLink.OPTIONAL)
		if not sent:
			line += PARTIAL
			shed = true
	if not sent and not (settled and _link.send(line, WsxdLink.ESSENTIAL)):
		rollback.shed(tick, line, Versions.utf8(line).size() + 2)
		return
	rollback.queued = tick
	if shed:
		_link.stats.shed_details += 1


func _hash_members(hashes: Dictionary, detail_is_hash: bool) -> String:
	var members := ""
	if hashes.engine != 0 or hashes.components.size() == 0 and not detail_is_hash:
		members += ',"engine":' + Text.quote_hash(hashes.engine)
	if hashes.get("mods", 0) != 0:
		members += ',"mods":' + Text.quote_hash(hashes.mods)
	for key in ["components", "contributors"]:
		var quoted := []
		for part in hashes[key]:
			quoted.append(Text.quote_hash(int(part)))
		if quoted.size() > 0:
			members += ',"%s":[%s]' % [key, Text.join(quoted, ",")]
	return members
