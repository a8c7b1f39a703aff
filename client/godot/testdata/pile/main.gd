extends Node2D
# Drops balls on a floor, and knows nothing of wsxd. Instance 2 goes wrong as FAULT says.
# The balls pass through each other: Godot orders contacts between bodies by their addresses.

var _frame := 0
var _balls := []
var _instance := OS.get_environment("WSXD_INSTANCE").to_int()


func _ready() -> void:
	for _i in 12:
		_drop()


func _physics_process(_delta: float) -> void:
	_frame += 1
	if _frame % 20 == 0:
		_drop()
		_balls.pop_front().queue_free()
	var fault := OS.get_environment("FAULT") if _instance == 2 and _frame == 50 else ""
	if fault == "heat":
		_balls[3].heat += 1e-15
	elif fault == "push":
		_balls[3].linear_velocity.x += 0.001
	if _frame == 300:
		get_tree().quit()


func _drop() -> void:
	for _i in _instance:
		add_child(Node.new())  # so each instance's made-up names have other numbers
	var ball = load("res://ball.tscn").instance()
	ball.position = Vector2(_balls.size() * 23 - 150, -_frame % 7 - _balls.size() * 9)
	ball.linear_velocity = Vector2(30 - _balls.size() * 5, 0)
	ball.neighbour = _balls.back() if _balls.size() > 0 else null
	add_child(ball)
	_balls.append(ball)
