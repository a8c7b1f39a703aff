# Lines that wait for the socket. They enter whole, so the daemon always sees a prefix of them.

const Versions := preload("versions.gd")

const CHUNK := 64 << 10

var capacity := 0
var size := 0
var excess := 0  # the bytes of one large line, which do not count

var _chunks := []
var _tail := StreamPeerBuffer.new()


# A priority is how many sixteenths a line may fill.
func limit(priority: int) -> int:
	return (capacity >> 4) * priority


func fits(bytes: int, priority: int) -> bool:
	return size - excess + bytes <= limit(priority)


func push(line) -> void:
	size += line.size()
	for from in range(0, line.size(), CHUNK):
		_tail.put_data(Versions.slice(line, from, int(min(from + CHUNK, line.size()))))
		if _tail.get_size() >= CHUNK:
			_seal()


# Writes what the socket takes at once, and returns false if it failed.
func write_to(socket: StreamPeer) -> bool:
	while size > 0:
		if _chunks.size() == 0:
			_seal()
		var result: Array = socket.put_partial_data(_chunks[0])
		if result[0] != OK:
			return false
		var sent: int = result[1]
		size -= sent
		excess = int(max(excess - sent, 0))
		if sent < _chunks[0].size():
			_chunks[0] = Versions.slice(_chunks[0], sent, _chunks[0].size())
			break
		_chunks.pop_front()
	return true


func clear() -> void:
	_chunks.clear()
	_tail = StreamPeerBuffer.new()
	size = 0
	excess = 0


func _seal() -> void:
	_chunks.append(_tail.data_array)
	_tail = StreamPeerBuffer.new()
