extends RigidBody2D

const WSXD_LOCAL := ["process_id"]

var heat := 1.0
var neighbour: Node = null
var process_id := OS.get_process_id()


func _physics_process(_delta: float) -> void:
	heat *= 1.001
