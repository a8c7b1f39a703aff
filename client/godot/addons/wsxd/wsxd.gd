extends "client.gd"
# The autoload. It describes the nodes in the group "wsxd", sends a tick for each physics frame
# unless the game does, polls once a frame, and closes when the game quits.

# For each event that docs/client-godot.md lists.
signal received(event)

const Describer := preload("describer.gd")

const GROUP := "wsxd"
const REPLAY_FRAME_MS := 50

# Whether a match lasts as long as the group has nodes. Calling begin turns it off.
var automatic := true
# Whether each physics frame of a match is a tick, and the number of the next.
var physics_ticks := false
var next_tick := 1

var _describer := Describer.new()
var _scene := 0  # the instance id of the scene that an automatic match is played in
var _plays := {}  # automatic matches, by scene
var _too_large := false
var _recorded := {}  # the event that began a replay
var _input_tick := -1  # of its last input


func _ready() -> void:
	Versions.run_last_and_always(self)


func _process(_delta: float) -> void:
	_open_once()
	if replaying and (automatic or physics_ticks):
		return  # its inputs are taken one for each physics frame
	var until: int = _link.now() + REPLAY_FRAME_MS
	while _dispatch(next_event(1 if replaying else 0)) and _link.now() < until:
		pass


func _physics_process(_delta: float) -> void:
	_open_once()
	if get_tree().paused:
		return
	if automatic:
		_follow_group()
	if not physics_ticks or not _match.is_open:
		return
	_await_input()
	if not replaying or next_tick == _input_tick:
		tick(next_tick)
	next_tick += 1
	_await_input()


func _exit_tree() -> void:
	if automatic:
		end()
	close()


# Starts a match whose ticks the game sends, or with {"physics_ticks": true} the add-on.
func begin(id: String, options := {}) -> void:
	automatic = false
	_start(id, options)


# Describes the group, and whatever else a dictionary holds, and sends that as a tick.
func tick(number: int, more := {}) -> void:
	var writer: WsxdState = state(number)
	if writer.active:
		_describe(writer, more, true)
	send()


# Notes a hash of the same, after a system has run.
func checkpoint(system: String, more := {}) -> void:
	var writer: WsxdState = probe()
	if writer.active:
		_describe(writer, more, false)
	if writer.active:
		trace.checkpoint(system, writer.digest())


func _defaults() -> Dictionary:
	var defaults: Dictionary = DEFAULTS.duplicate(true)
	defaults["game"] = str(ProjectSettings.get_setting("application/config/name"))
	if defaults.game == "":
		defaults["game"] = "godot"
	if ProjectSettings.has_setting("application/config/version"):
		defaults["build"] = str(ProjectSettings.get_setting("application/config/version"))
	defaults["env"] = {
		"godot": Engine.get_version_info().string,
		"godotBuild": "debug" if OS.is_debug_build() else "release",
		"language": OS.get_locale(),
	}
	defaults["wait"] = OS.get_environment("WSXD_WAIT") == "1"
	return defaults


func _open_once() -> void:
	if not _was_opened:
		open()


func _start(id: String, given: Dictionary) -> void:
	_open_once()
	var options := given.duplicate()
	physics_ticks = true if options.get("physics_ticks") else false
	options.erase("physics_ticks")
	if physics_ticks and not options.has("tick_ms"):
		options["tick_ms"] = 1000.0 / Versions.physics_rate()
	next_tick = 1
	_too_large = false
	_begin(id, options)


func _follow_group() -> void:
	var scene: Node = get_tree().current_scene
	var playing: bool = get_tree().has_group(GROUP) and _group().size() > 0
	var id: int = scene.get_instance_id() if scene != null else 0
	if _match.is_open and (not playing or id != _scene):
		end()
	if not playing or _match.is_open:
		return
	_scene = id
	var title: String = Versions.scene_file(scene).get_file() if scene != null else GROUP
	_plays[title] = _plays.get(title, 0) + 1
	title += "#%d" % _plays[title]
	while replaying and _recorded.size() == 0 and _dispatch(next_event(-1)):
		pass
	if not replaying or _recorded.get("match") == title:
		_start(title, {"physics_ticks": true})


func _group() -> Array:
	return get_tree().get_nodes_in_group(GROUP)


func _describe(writer: WsxdState, more: Dictionary, with_marked: bool) -> void:
	if not _too_large:
		_describer.start(writer, _group())
		if _describer.names.sorted.size() > 0:
			_describer.put_nodes()
		for key in more:
			_describer.put(str(key), more[key])
		if with_marked:
			_describer.put_marked()
		_too_large = _describer.overflowed
		if _too_large:
			_link.complain(Describer.TOO_LARGE)
	while _describer.layouts.problems.size() > 0:
		_link.complain(_describer.layouts.problems.pop_front())
	writer.active = not _too_large  # a part of the state must not pass for all of it


# In a replay, holds the engine until the game has the input of its next physics frame.
func _await_input() -> void:
	while replaying and _match.is_open and _input_tick < next_tick and _dispatch(next_event(-1)):
		pass


func _dispatch(event: Dictionary) -> bool:
	if event.size() == 0:
		return false
	if event.type == "error":
		push_warning("wsxd: " + event.message)
	elif event.type == "replay":
		_recorded = event
	elif event.type == "input":
		_input_tick = event.tick
	var listener = _options.get("listener")
	if is_instance_valid(listener) and listener.has_method("_wsxd_event"):
		listener.call("_wsxd_event", event)
	emit_signal("received", event)
	if replaying and event.type in ["replay-end", "disconnected"]:
		end()
		automatic = false
		get_tree().quit()
	return true
