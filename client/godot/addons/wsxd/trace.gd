# What happened in a tick, in order: values with their sites, scopes and entities.

const WsxdLink := preload("link.gd")
const WsxdMatch := preload("match.gd")
const WsxdReplay := preload("replay.gd")
const Text := preload("text.gd")

const MAX_SCOPES := 33  # the last stands for all that are deeper
const MAX_BYTES := 1 << 20
const MAX_CONTEXT := 4 << 20  # each entry repeats its scopes and entity

var lost := false  # a cut trace would look like a difference
var lacks_sites := false

var _link: WsxdLink
var _replay: WsxdReplay
var _match := WsxdMatch.new()
var _traced := false  # the game traces, so an empty trace says something
var _checkpointed := false
var _warned := false
var _entries := []  # of [JSON, context]
var _shared := 0  # entries that are not local
var _bytes := 0
var _context_bytes := 0
var _depth := 0
var _scopes := []  # each has "name", "open" and perhaps "entity"; the first only holds an entity
var _context := {}  # of the next entry, or empty if that has changed


func _init(link: WsxdLink, replay: WsxdReplay) -> void:
	_link = link
	_replay = replay
	start_tick()


# Notes a value, such as a random draw, with the file and line of this call.
func note(value: int) -> void:
	if _recording():
		at(_call_site(2), value)


# As note, with the place that called the calling function. Use it inside a generator.
func note_caller(value: int) -> void:
	if _recording():
		at(_call_site(3), value)


# As note, with a site of your choice. A local entry is shown but not compared.
func at(site: String, value: int, local := false) -> void:
	if _recording():
		_add(site, str(value) + (',"local":true' if local else ""), local)


# Notes a hash of the state after a system has run.
func checkpoint(system: String, state_hash: int) -> void:
	if _recording():
		_checkpointed = true
		_add(system, Text.quote_hash(state_hash) + ',"checkpoint":true', false)


# Opens a scope, which entries name until leave.
func enter(scope: String) -> void:
	_depth += 1
	if _depth <= MAX_SCOPES:
		_scopes.append({"name": scope if _depth < MAX_SCOPES else "...", "open": true})
		_context = {}


func leave() -> void:
	if _depth == 0:
		return
	_depth -= 1
	_context = {}
	if _depth < MAX_SCOPES:
		var scope: Dictionary = _scopes.pop_back()
		scope["open"] = false
	elif _scopes.back().has("entity"):
		entity("")  # the deepest share one entity, so the one to return to is not known


# Sets the entity being updated, an integer or text, until the next or the end of the scope.
func entity(id) -> void:
	var scope: Dictionary = _scopes.back()
	scope["entity"] = id if typeof(id) == TYPE_INT else str(id)
	_context = {}


func start_match(current: WsxdMatch) -> void:
	_match = current
	_traced = false
	_checkpointed = false
	_warned = false
	start_tick()


func start_tick() -> void:
	lost = false
	lacks_sites = false
	_entries = []
	_shared = 0
	_bytes = 0
	_context_bytes = 0
	_depth = 0
	_scopes = [{}]
	_context = {}


func has_entries() -> bool:
	return _entries.size() > 0


# Returns the "trace" of a line, after a comma, or nothing.
func finish() -> String:
	if lost and _is_full() and (_checkpointed or _match.options.compare_trace):
		_link.stats.shed_details += 1
		_warn("a tick's trace was too large, and was dropped with its checkpoints: trace less")
	if lost or not _traced:
		return ""
	var parts := []
	for entry in _entries:
		if not entry[1].has("json"):
			entry[1]["json"] = _context_json(entry[1])
		parts.append(entry[0] + entry[1].json)
	return ',"trace":[' + Text.join(parts, ",") + "]"


func _recording() -> bool:
	return _link.writable and _match.is_open


func _is_full() -> bool:
	return _bytes > MAX_BYTES or _context_bytes > MAX_CONTEXT


func _warn(message: String) -> void:
	if not _warned:
		_warned = true
		_link.complain(message)
		_link.send_other('{"type":"log","text":' + Text.quote(message), WsxdLink.OPTIONAL)


func _add(site: String, value: String, local: bool) -> void:
	_traced = true
	if not local:
		_replay.break_at_entry(_shared)
		_shared += 1
	lost = lost or _is_full()
	if lost:
		return
	if _context.size() == 0:
		_context = {"scopes": [], "entity": "", "bytes": 0}
		for scope in _scopes:
			_context["entity"] = scope.get("entity", _context.entity)
			if scope.has("name"):
				_context.scopes.append(scope)
				_context["bytes"] += _shown(scope.name).length() + 3
		_context["bytes"] += _shown(str(_context.entity)).length() + 3
	site = _shown(site)
	_bytes += site.length() + 8
	_context_bytes += _context.bytes
	_entries.append(['{"site":' + Text.quote(site) + ',"value":' + value, _context])


func _shown(text: String) -> String:
	return text.substr(0, 255)


# A scope that is still open was never left, or spans ticks and would show in only the first.
func _context_json(context: Dictionary) -> String:
	var names := []
	for scope in context.scopes:
		if not scope.open:
			names.append(Text.quote(_shown(scope.name)))
	var json := ',"scope":[%s]' % Text.join(names, ",") if names.size() > 0 else ""
	if typeof(context.entity) == TYPE_INT:
		json += ',"entity":' + str(context.entity)
	elif context.entity != "":
		json += ',"entity":' + Text.quote(_shown(context.entity))
	return json + "}"


# Godot knows the stack only under a debugger. Such a machine must not differ from one without.
func _call_site(frames_up: int) -> String:
	var stack: Array = get_stack()
	if stack.size() > frames_up:
		return "%s:%d" % [stack[frames_up].source.get_file(), stack[frames_up].line]
	lacks_sites = true
	if _match.options.compare_trace:
		_warn("without a debugger Godot gives no call sites, so traces are not compared: use trace.at")
	return ""
