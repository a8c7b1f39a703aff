# Turns one description of a state into its hashes and its record. The description is an object,
# written member by member; inside an array, names are "". docs/clients.md says what counts.

const Hash := preload("hash.gd")
const Record := preload("record.gd")
const Versions := preload("versions.gd")

const MAX_NAMES := 16384
# The parts besides components and contributors, whose keys are their names.
const UNDECLARED := 0
const LOCAL := 1

# False without a daemon, when the game may skip the description.
var active := false
var tick := 0
var watched := false

var _components := []
var _periods := {}  # of the contributors, by name
var _depth := 0
var _oversize := false
var _part = LOCAL
var _hash := 0  # of that part
var _hashes := {}  # of the others
var _names := {}  # to [hash, its length and bytes]
var _out := StreamPeerBuffer.new()
var _bits := StreamPeerBuffer.new()


func start(number: int, components: Array, periods: Dictionary) -> void:
	active = true
	tick = number
	watched = false
	_components = components
	_periods = periods
	_depth = 0
	_oversize = false
	_part = LOCAL
	_hashes = {}
	_out.seek(0)


# Whether a contributor is hashed at this tick.
func due(contributor: String) -> bool:
	return active and _periods.has(contributor) and tick % _periods[contributor] == 0


func open_object(name: String) -> void:
	if active:
		_add(Record.OBJECT, name, Hash.OBJECT)
		_depth += 1
		_oversize = _oversize or _depth >= Record.MAX_DEPTH


func open_array(name: String) -> void:
	if active:
		_add(Record.ARRAY, name, Hash.ARRAY)
		_depth += 1
		_oversize = _oversize or _depth >= Record.MAX_DEPTH


# Closes what is open, and opens an object that is not hashed, but compared after a desync.
func open_watch() -> void:
	if active:
		_close_all()
		_out.put_u16(Record.WATCH)  # and a name of no bytes
		_depth = 1
		watched = true


func close() -> void:
	if active and _depth > 0:
		_depth -= 1
		_hash = Hash.mix(_hash, Hash.END)
		_out.put_u8(Record.END)


func put_int(name: String, value: int) -> void:
	if active:
		_add(Record.INT, name, value)
		if value >= 0 and value < 0x40:
			_out.put_u8(value * 2)
		else:
			Record.put_varint(_out, Record.zigzag(value))


# Shows the 64 bits without a sign. It hashes like put_int.
func put_uint(name: String, value: int) -> void:
	if active:
		_add(Record.UINT, name, value)
		Record.put_varint(_out, value)


func put_bool(name: String, value: bool) -> void:
	if active:
		_add(Record.BOOL, name, int(value))
		_out.put_u8(int(value))


# For the members of vectors, which have 32 bits.
func put_float32(name: String, value: float) -> void:
	if active:
		_bits.seek(0)
		_bits.put_float(value)
		_bits.seek(0)
		var bits: int = 0x7fc00000 if is_nan(value) else _bits.get_u32()
		_add(Record.FLOAT32, name, bits)
		_out.put_u32(bits)


func put_float(name: String, value: float) -> void:
	if active:
		_bits.seek(0)
		_bits.put_double(value)
		_bits.seek(0)
		var bits: int = 0x7ff8000000000000 if is_nan(value) else _bits.get_64()
		_add(Record.FLOAT64, name, bits)
		_out.put_64(bits)


func put_string(name: String, value: String) -> void:
	if active:
		_add_bytes(Record.TEXT, name, Versions.utf8(value))


func put_bytes(name: String, value) -> void:
	if active:
		_add_bytes(Record.BYTES, name, value)


# Ends the description, and returns its "engine", "components" and "contributors".
func finish() -> Dictionary:
	_close_all()
	var hashes := {"engine": 0, "components": [], "contributors": []}
	var engine: int = _hashes.get(UNDECLARED, Hash.SEED)
	for name in _components:
		hashes.components.append(Hash.finish(_hashes.get(name, Hash.SEED)))
		engine = Hash.mix(engine, hashes.components.back())
	for name in _periods:
		var counts: bool = _hashes.has(name) and due(name) and not _components.has(name)
		hashes.contributors.append(Hash.finish(_hashes[name]) if counts else 0)
	if _hashes.has(UNDECLARED) or _components.size() == 0:
		hashes["engine"] = Hash.finish(engine)
	active = false
	return hashes


# Ends the description, and returns one hash of it, for a checkpoint.
func digest() -> int:
	var hashes := finish()
	var all: int = hashes.engine
	for part in hashes.components + hashes.contributors:
		all = Hash.mix(all, part)
	return Hash.finish(all)


# Returns the record, or null if it is too large or too deep.
func take_record():
	var size := _out.get_position()
	if _oversize or size > Record.MAX_SIZE:
		_out = StreamPeerBuffer.new()
		return null
	return Versions.slice(_out.data_array, 0, size)


# This is most of a game's cost, so Hash.mix is written out.
func _add(kind: int, name: String, word: int) -> void:
	if _depth == 0:
		if _components.has(name) or _periods.has(name):
			_switch_part(name)
		else:
			_switch_part(LOCAL if name == "local" else UNDECLARED)
	var known = _names.get(name)
	if known == null:
		known = _learn(name)
	word = (word ^ known[0]) * Hash.SPREAD
	_hash = (_hash + (word ^ ((word & -0x100000000) / 0x100000000 & 0xffffffff))) * Hash.CARRY
	_out.put_u8(kind)
	_out.put_data(known[1])


func _add_bytes(kind: int, name: String, bytes) -> void:
	_add(kind, name, Hash.of_bytes(bytes))
	_oversize = _oversize or _out.get_position() + bytes.size() > Record.MAX_SIZE
	if not _oversize:
		Record.put_varint(_out, bytes.size())
		_out.put_data(bytes)


func _learn(name: String) -> Array:
	if _names.size() >= MAX_NAMES:
		_names.clear()
	var bytes = Versions.utf8(name)
	var shown = Versions.slice(bytes, 0, int(min(bytes.size(), Record.MAX_NAME)))
	shown.insert(0, shown.size())
	_names[name] = [Hash.of_bytes(bytes), shown]
	return _names[name]


func _close_all() -> void:
	while active and _depth > 0:
		close()
	_switch_part(LOCAL)


func _switch_part(part) -> void:
	_hashes[_part] = _hash
	_part = part
	_hash = _hashes.get(part, Hash.SEED)
