extends Node
# Checks that values come back from JSON bit for bit, and the patches in the file PATCHES.

const Differ := preload("res://addons/wsxd/differ.gd")
const JsonReader := preload("res://addons/wsxd/json_reader.gd")
const JsonWriter := preload("res://addons/wsxd/json_writer.gd")
const Patch := preload("res://addons/wsxd/patch.gd")

var _random := RandomNumberGenerator.new()


func _ready() -> void:
	_random.seed = 16
	var writer := JsonWriter.new()
	var reader := JsonReader.new()
	for _i in 1000:
		var value := {"v": _value(3)}
		var json := writer.write(value)
		if var2bytes(reader.read(json)) != var2bytes(value):
			push_error("does not come back: " + json)
	print(_check_patches(), " patches")
	get_tree().quit()


func _check_patches() -> int:
	var file := File.new()
	file.open(OS.get_environment("PATCHES"), File.READ)
	var last := {}
	var count := 0
	for line in file.get_as_text().split("\n"):
		last[line.split(":")[0]] = line.substr(line.find(":") + 1).strip_edges().to_utf8()
		if line.begins_with("patch:"):
			var member := Patch.member(last.target, Differ.new().steps(last.base, last.target))
			var made := "patch: " + Marshalls.base64_to_raw(member.split('"')[3]).hex_encode()
			if made != line.strip_edges():
				push_error("%s, not %s" % [made, line])
			count += 1
	return count


func _value(depth: int):
	var bits := StreamPeerBuffer.new()
	bits.put_u32(_random.randi())
	bits.put_u32(_random.randi() >> _random.randi() % 2 * _random.randi() % 32)
	bits.seek(0)
	var value = null
	match _random.randi() % (9 if depth > 0 else 7):
		0:
			value = bits.get_64()
		1, 2:
			value = bits.get_double()
		3:
			value = (_random.randi() % 20000 - 10000) / 100.0
		4:
			value = ["", "$var", "$pairs", '"\\/', "é€\n\t" + char(1), "%s"][_random.randi() % 6]
		5:
			value = [null, true, false, INF, -(0.0 * depth), bits.data_array][_random.randi() % 6]
		6:
			value = Vector2(_random.randf(), _random.randf())
		7:
			value = [_value(depth - 1), _value(depth - 1), []]
		8:
			value = {_value(0): _value(depth - 1), "b": {}}
	return value
