# All that differs between Godot 3 and 4. What only one of them knows is called on
# values without a type, so that the other still compiles this file.

const GODOT_4 := TYPE_ARRAY > 19

const FLOAT := 3
const STRING_NAME: int = 21 if GODOT_4 else TYPE_STRING
const BYTES := TYPE_ARRAY + 1
const FLOAT32_ARRAY := TYPE_ARRAY + (4 if GODOT_4 else 3)

# The members of vectors and their like, by type.
const MEMBERS := {
	TYPE_VECTOR2: ["x", "y"],
	TYPE_VECTOR3: ["x", "y", "z"],
	TYPE_RECT2: ["position", "size"],
	TYPE_AABB: ["position", "size"],
	TYPE_TRANSFORM2D: ["x", "y", "origin"],
	TYPE_BASIS: ["x", "y", "z"],
	TYPE_PLANE: ["x", "y", "z", "d"],
	TYPE_COLOR: ["r", "g", "b", "a"],
}
const MEMBERS_3 := {
	10: ["x", "y", "z", "w"],  # Quat
	13: ["basis", "origin"],  # Transform
}
const MEMBERS_4 := {
	6: ["x", "y"],  # Vector2i
	8: ["position", "size"],  # Rect2i
	10: ["x", "y", "z"],  # Vector3i
	12: ["x", "y", "z", "w"],  # Vector4
	13: ["x", "y", "z", "w"],  # Vector4i
	15: ["x", "y", "z", "w"],  # Quaternion
	18: ["basis", "origin"],  # Transform3D
	19: ["x", "y", "z", "w"],  # Projection
}

# The engine's own properties that are state, by class.
const MOTION := ["linear_velocity", "angular_velocity", "sleeping"]
const PROPERTIES := {
	"Node2D": ["transform"],
	"Spatial": ["transform"],
	"Node3D": ["transform"],
	"RigidBody2D": MOTION,
	"RigidBody": MOTION,
	"RigidBody3D": MOTION,
	"CharacterBody2D": ["velocity"],
	"CharacterBody3D": ["velocity"],
	"RandomNumberGenerator": ["state" if GODOT_4 else "seed"],
}

# What Godot 3 would refuse even to compile.
const ONLY_4 := """extends RefCounted
func open(path): return FileAccess.open(path, FileAccess.READ)
func same(a, b): return is_same(a, b)
"""

var _clock = Engine.get_singleton("Time" if GODOT_4 else "OS")
var _only_4 = null


func _init() -> void:
	if GODOT_4:
		var source := GDScript.new()
		source.source_code = ONLY_4
		source.reload()
		_only_4 = source.new()


func milliseconds() -> int:
	return _clock.get_ticks_msec()


# Returns the start of a file, or nothing.
func read_file(path: String, limit: int) -> String:
	var file = _only_4.open(path) if GODOT_4 else _open_3(path)
	if file == null:
		return ""
	var size: int = file.get_length() if GODOT_4 else file.get_len()
	return file.get_buffer(int(min(size, limit))).get_string_from_utf8() if size > 0 else ""


func _open_3(path: String):
	var file = ClassDB.call("instance", "_File")
	return file if file.open(path, file.READ) == OK else null


# Whether two arrays, or two dictionaries, are one and the same.
func same(a, b) -> bool:
	if GODOT_4:
		return _only_4.same(a, b)
	if typeof(a) == TYPE_DICTIONARY:
		return a == b
	if a.size() != b.size():
		return false
	# Godot 3 compares arrays by content, without end in a cycle.
	a.append(null)
	var shared: bool = a.size() == b.size()
	a.pop_back()
	return shared


static func members() -> Dictionary:
	var all := {}
	for table in [MEMBERS, MEMBERS_4 if GODOT_4 else MEMBERS_3]:
		for type in table:
			all[type] = table[type]
	return all


static func utf8(text):
	return text.to_utf8_buffer() if GODOT_4 else text.to_utf8()


static func environment(name: String) -> String:
	var value = OS.call("get_environment", name)
	if GODOT_4 or OS.get_name() == "Windows" or value == "":
		return value
	# Godot 3 may give each byte of UTF-8 as a character.
	var bytes = value.to_ascii()
	var raw: bool = bytes.get_string_from_ascii() == value
	var decoded: String = bytes.get_string_from_utf8() if raw else ""
	return decoded if decoded != "" else value


static func slice(bytes, from: int, to: int):
	if from >= to:
		return utf8("")
	return bytes.slice(from, to) if GODOT_4 else bytes.subarray(from, to - 1)


static func socket_status(socket) -> int:
	if GODOT_4:
		socket.poll()
	return socket.get_status()


static func scene_file(node) -> String:
	return node.scene_file_path if GODOT_4 else node.filename


static func physics_rate() -> int:
	return Engine.get("physics_ticks_per_second" if GODOT_4 else "iterations_per_second")


static func has_debugger() -> bool:
	if GODOT_4:
		return Engine.get_singleton("EngineDebugger").call("is_active")
	return get_stack().size() > 0


# Lets a node process after all others, and while the tree is paused.
static func run_last_and_always(node: Node) -> void:
	node.set("process_priority", 0x7fffffff)
	if GODOT_4:
		node.set("process_physics_priority", 0x7fffffff)  # from 4.1
		node.set("process_mode", 3)
	else:
		node.set("pause_mode", 2)
