# The connection: dials, queues, sheds and reads, without a thread and without waiting.

const Address := preload("address.gd")
const Inbox := preload("inbox.gd")
const Outbox := preload("outbox.gd")
const Versions := preload("versions.gd")

# Priorities.
const OPTIONAL := 12  # details, traces and logs
const ESSENTIAL := 15  # hashes, inputs, checks and packets
const URGENT := 16  # lines that give the others their meaning

const REDIAL_MS := 1000
const QUIET_MS := 200
const MAX_COMPLAINTS := 16
const NEVER := 1 << 62

var waits := false
var attached := false  # until the game has had the connection's last event
var writable := false
var address := Address.new()
var inbox := Inbox.new()
var outbox := Outbox.new()
var unflushed := 0
var complaints := []  # misuses that the next poll reports
var stats := {
	"shed_ticks": 0, "shed_details": 0, "shed_other": 0, "lost_bytes": 0, "connections": 0
}

var _versions := Versions.new()
var _socket: StreamPeerTCP = null
var _next_dial := 0
var _reported := ""


func now() -> int:
	return _versions.milliseconds()


func complain(message: String) -> void:
	if complaints.size() < MAX_COMPLAINTS and not complaints.has(message):
		complaints.append(message)


func offers(feature: String) -> bool:
	return inbox.features.has(feature)


func dial_soon() -> void:
	_next_dial = 0


# Looks for a daemon once a second, and returns true when it has just connected.
func dial(options: Dictionary, patience_ms: int) -> bool:
	if now() >= _next_dial:
		_start_dialing(options)
	var deadline := now() + patience_ms
	while _socket != null:
		var status := Versions.socket_status(_socket)
		if status == StreamPeerTCP.STATUS_CONNECTED:
			_socket.set_no_delay(true)
			inbox = Inbox.new()
			attached = true
			writable = true
			stats.connections += 1
			return true
		if status != StreamPeerTCP.STATUS_CONNECTING:
			_socket = null
		elif now() >= deadline:
			break
		else:
			OS.delay_usec(500)
	return false


# Whether a line may be the one beyond the capacity, which later patches repay.
func may_exceed(size: int) -> bool:
	if outbox.excess > 0 or not offers("stream"):
		return false
	return size > outbox.limit(OPTIONAL) >> 1 and size <= Inbox.MAX_LINE


# Takes a line that lacks its closing brace, and returns whether it was queued.
func send(open_line: String, priority: int) -> bool:
	if not writable:
		return false
	var line = Versions.utf8(open_line + "}\n")
	if line.size() > Inbox.MAX_LINE:
		return false
	if not waits and not outbox.fits(line.size(), priority):
		if not may_exceed(line.size()):
			return false
		outbox.excess = line.size()
	outbox.push(line)
	unflushed += line.size()
	if unflushed >= Outbox.CHUNK:
		write()
	return true


# For lines that cannot be skipped. Without room, the next connection starts from the present.
func send_control(open_line: String) -> void:
	if open_line != "" and writable and not send(open_line, URGENT):
		if open_line.length() > outbox.capacity:
			complain("the match's setup is larger than the client's buffer: raise buffer_bytes")
		abandon()


func send_other(open_line: String, priority: int) -> void:
	if writable and not send(open_line, priority):
		stats.shed_other += 1


func write() -> void:
	_write_until(NEVER if waits else 0)


func read() -> void:
	while writable and not inbox.is_full():
		var available := _socket.get_available_bytes()
		if available <= 0:
			# Only now, since asking closes a socket that was reset, with all that is unread.
			if Versions.socket_status(_socket) != StreamPeerTCP.STATUS_CONNECTED:
				abandon()
			return
		var result: Array = _socket.get_partial_data(int(min(available, Outbox.CHUNK)))
		if result[0] != OK or not inbox.add(result[1]):
			abandon()


func abandon() -> void:
	stats.lost_bytes += outbox.size
	outbox.clear()
	writable = false
	if _socket != null:
		_socket.disconnect_from_host()
		_socket = null


func detach() -> void:
	abandon()
	attached = false
	_next_dial = now() + REDIAL_MS


# Closing a socket with replies unread can lose the last lines, and Godot cannot close only its
# sending side. So the daemon is asked to close; an older one is given a quiet moment.
func finish(deadline: int) -> void:
	_write_until(deadline)
	var asked := false
	var heard := now()
	while writable and now() < deadline and (asked or now() < heard + QUIET_MS):
		if not asked and offers("bye"):
			asked = send('{"type":"bye"', URGENT)
		if inbox.events.size() > 0:
			heard = now()
			inbox.events.clear()
		_write_until(0)
		OS.delay_usec(500)
	detach()


func _start_dialing(options: Dictionary) -> void:
	_next_dial = now() + REDIAL_MS
	address.find(options.address, options.token)
	if address.problem != "" and address.problem != _reported:
		complain(address.problem)
	_reported = address.problem
	_socket = StreamPeerTCP.new()
	if address.host == "" or _socket.connect_to_host(address.host, address.port) != OK:
		_socket = null


func _write_until(deadline: int) -> void:
	unflushed = 0
	read()  # first, since Godot closes a socket when a write fails
	while writable and outbox.size > 0:
		if not outbox.write_to(_socket):
			abandon()
		elif outbox.size == 0 or now() >= deadline:
			return
		else:
			OS.delay_usec(500)
