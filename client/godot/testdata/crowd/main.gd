extends Node
# Prints the median microseconds of a tick of 100 moving nodes, each with 10 numbers.

const TICKS := 300


class Unit:
	extends Node2D

	var health := 100
	var target := 7
	var velocity := Vector2(randf(), randf())


func _ready() -> void:
	for _i in 100:
		var unit := Unit.new()
		add_child(unit)
		unit.add_to_group("wsxd")
	Wsxd.begin("crowd", {"details": OS.get_environment("DETAILS")})
	Wsxd.next_event(100)
	var times := []
	for tick in TICKS:
		for unit in get_children():
			unit.position += unit.velocity
		var start := OS.get_ticks_usec()
		Wsxd.tick(tick)
		times.append(OS.get_ticks_usec() - start)
	times.sort()
	print("microseconds: ", times[TICKS >> 1])
	Wsxd.end()
	get_tree().quit()
