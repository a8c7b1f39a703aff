extends Node
# Reads the driver's commands from ../bridge.

const Driver := preload("driver.gd")
const Words := preload("words.gd")


func _ready() -> void:
	var bridge := StreamPeerTCP.new()
	bridge.connect_to_host("127.0.0.1", OS.get_environment("DRIVER_PORT").to_int())
	while bridge.get_status() == StreamPeerTCP.STATUS_CONNECTING:
		OS.delay_usec(500)
	bridge.set_no_delay(true)
	var driver := Driver.new()
	var words := Words.new()
	var rest := ""
	while true:
		var result := bridge.get_data(int(clamp(bridge.get_available_bytes(), 1, 1 << 20)))
		var lines := Array((rest + result[1].get_string_from_ascii()).split("\n"))
		rest = lines.pop_back()
		for line in lines:
			if line == "exit":
				driver.client.close()
				driver.client.free()
				Wsxd.set_process(false)  # or it would connect too
				Wsxd.set_physics_process(false)
				get_tree().quit()
				return
			words.read(line)
			var answer := driver.run(words)
			if answer != "":
				bridge.put_data((answer + "\n").to_utf8())
