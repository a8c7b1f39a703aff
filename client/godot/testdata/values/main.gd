extends Node
# Holds a value of every kind. What depends on the instance must not count.

const WSXD_LOCAL := ["instance", "misspelt"]
const WSXD_WATCH := ["plan"]
const WSXD_SKIP := ["skipped"]
const WSXD_ALSO := ["process_priority"]


class Unit:
	const WSXD_LOCAL := ["selected"]

	var friend = null
	var selected := OS.get_environment("WSXD_INSTANCE")


var instance := OS.get_environment("WSXD_INSTANCE").to_int()
var plan := instance
var skipped := instance
var numbers := [-9007199254740993, 1.0 / 3.0, NAN, true, null, "é\n"]
var shapes := [Vector2(0.1, 2), Rect2(1, 2, 3, 4), Quat(), Color(1, 0, 0), Transform()]
var packed := [PoolByteArray([1, 255]), PoolRealArray([0.1]), PoolVector2Array([Vector2(1, 2)])]
var keyed := {}
var loops := []
var units := [Unit.new(), Unit.new()]
var references := []
var generator := RandomNumberGenerator.new()


func _ready() -> void:
	var keys := [1, "b", Vector2(0.5, 1), self]
	if instance == 2:
		keys.invert()
	for key in keys:
		keyed[key] = typeof(key)
	loops = [{}, [], []]
	loops[0]["self"] = loops[0]
	loops[1].append(loops)
	units[0].friend = units[1]
	units[1].friend = units[0]
	generator.seed = 5
	for _i in instance:
		add_child(Node.new())
	var child := Node.new()
	add_child(child)
	child.add_to_group("wsxd")
	var freed := Node.new()
	references = [child, child.get_path(), weakref(child), freed, get_viewport().get_viewport_rid()]
	references += [load("res://main.tscn"), Curve.new()]
	freed.free()
	for name in ["A", "B"] if instance == 1 else ["B", "A"]:
		var player := Node.new()
		player.name = name
		add_child(player)
		player.add_to_group("wsxd")


func _physics_process(_delta: float) -> void:
	if Wsxd.next_tick == 5 and instance == 2:
		process_priority = 1
	if Wsxd.next_tick == 3 and OS.get_environment("FAULT") == "huge":
		for _i in 40:
			packed = [packed, packed]
	if Wsxd.next_tick == 10:
		loops[0].clear()
		loops[1].clear()
		units[0].friend = null
		get_tree().quit()
