# Describes nodes, and any other value, by reflection.

const Floats := preload("floats.gd")
const Layouts := preload("layouts.gd")
const NodeNames := preload("node_names.gd")
const WsxdState := preload("state.gd")
const Text := preload("text.gd")
const Versions := preload("versions.gd")

const MAX_DEPTH := 200
# Containers that share their parts can spell out to any size.
const MAX_VALUES := 200000
const TOO_LARGE := (
	"the state has over 200,000 values or 200 levels, so no more ticks of this match are sent: "
	+ "list large variables in WSXD_SKIP"
)

var layouts := Layouts.new()
var names := NodeNames.new()
# Set if the description is not whole, and so must not be compared.
var overflowed := false

var _state: WsxdState
var _versions := Versions.new()
var _floats := Floats.new()
var _members: Dictionary = Versions.members()
var _doubles: bool = Vector2(0.1, 0).x == 0.1  # in a build of Godot with double precision
var _budget := 0
var _path := []  # the names down to the present value
var _index := 0  # of that value, if it is in an array
var _containers := []  # the arrays and dictionaries around it
var _seen := {}  # the path of each object that was described, by instance id
var _aside := {}  # "local" and "watched" values, as [path, value]
var _hashing := true


func start(state: WsxdState, nodes: Array) -> void:
	_state = state
	_budget = MAX_VALUES
	overflowed = false
	_index = 0
	_seen = {}
	_aside = {"local": [], "watched": []}
	_hashing = true
	names.update(nodes)


func put_nodes() -> void:
	_state.open_object("nodes")
	for name in names.sorted:
		_put_properties(name, names.nodes[name])
	_state.close()


# Writes what was marked. Coming last, it cannot change what is hashed.
func put_marked() -> void:
	_hashing = false
	for role in _aside:
		if _aside[role].size() == 0:
			continue
		if role == "local":
			_state.open_object("local")
		else:
			_state.open_watch()
		_seen = {}
		for entry in _aside[role]:
			put(entry[0], entry[1])
		_state.close()
	_aside = {}


func put(name: String, value) -> void:
	var type := typeof(value)
	if type == TYPE_INT:
		_state.put_int(name, value)
	elif type == Versions.FLOAT:
		_state.put_float(name, value)
	elif _members.has(type):
		_put_members(name, value, type)
	elif type == TYPE_BOOL:
		_state.put_bool(name, value)
	elif type == TYPE_STRING or type == Versions.STRING_NAME or type == TYPE_NODE_PATH:
		_state.put_string(name, NodeNames.without_counters(str(value)))
	elif type == TYPE_OBJECT:
		_put_object(name, value)
	elif type == Versions.BYTES:
		_state.put_bytes(name, value)
	elif type >= TYPE_DICTIONARY:
		_put_container(name, value, type)
	else:
		# The numbers of RIDs, callables and signals are each machine's own.
		_state.put_string(name, "<null>" if type == TYPE_NIL else "<handle>")


func _put_members(name: String, value, type: int) -> void:
	_state.open_object(name)
	for member in _members[type]:
		var part = value[member]
		if typeof(part) != Versions.FLOAT or _doubles:
			put(member, part)
		else:
			_state.put_float32(member, part)
	_state.close()


func _step(name: String) -> String:
	return name if name != "" else str(_index)


func _has_room(name: String, values: int) -> bool:
	_budget -= values + 1
	if _budget < 0 or _path.size() >= MAX_DEPTH:
		overflowed = true
		_state.put_string(name, "<too large>")
		return false
	return true


func _put_object(name: String, object) -> void:
	if not is_instance_valid(object):
		_state.put_string(name, "<null>")
	elif object is Node:
		_state.put_string(name, "<%s>" % names.name_of(object))
	elif object is WeakRef:
		_put_object(name, object.get_ref())
	elif _seen.has(object.get_instance_id()):
		_state.put_string(name, "<same as %s>" % _seen[object.get_instance_id()])
	elif object.get_script() != null or layouts.of(object).hashed.size() > 0:
		_seen[object.get_instance_id()] = Text.join(_path + [_step(name)], ".")
		_put_properties(name, object)
	elif object is Resource and object.resource_path != "" and not "::" in object.resource_path:
		_state.put_string(name, "<%s>" % object.resource_path)
	else:
		_state.put_string(name, "<%s>" % object.get_class())


func _put_properties(name: String, object: Object) -> void:
	var layout: Dictionary = layouts.of(object)
	if not _has_room(name, layout.hashed.size()):
		return
	_path.append(_step(name))
	_state.open_object(name)
	for property in layout.hashed:
		put(property, object.get(property))
	if _hashing:
		for role in _aside:
			for property in layout[role]:
				_aside[role].append([Text.join(_path + [property], "."), object.get(property)])
	_state.close()
	_path.pop_back()


func _put_container(name: String, value, type: int) -> void:
	if type <= TYPE_ARRAY:
		for i in _containers.size():
			if typeof(_containers[i]) == type and _versions.same(_containers[i], value):
				_state.put_string(name, "<cycle, %d up>" % (_containers.size() - i))
				return
	if not _has_room(name, value.size()):
		return
	_containers.append(value)
	_path.append(_step(name))
	if type == TYPE_DICTIONARY:
		_put_entries(name, value)
	else:
		_put_elements(name, value, type)
	_state.close()
	_path.pop_back()
	_containers.pop_back()


func _put_elements(name: String, list, type: int) -> void:
	_state.open_array(name)
	for i in list.size():
		var element = list[i]
		if type == Versions.FLOAT32_ARRAY:
			_state.put_float32("", element)
		else:
			_index = i
			put("", element)


# Sorted, since machines may fill a dictionary in different orders.
func _put_entries(name: String, entries: Dictionary) -> void:
	var keys := {}
	var repeats := {}
	for key in entries:
		var label := _label(key)
		while keys.has(label):
			repeats[label] = repeats.get(label, 1) + 1
			label += "#%d" % repeats[label]
		keys[label] = key
	var labels := keys.keys()
	labels.sort()
	_state.open_object(name)
	for label in labels:
		put(label, entries.get(keys[label]))


func _label(key, depth := 0) -> String:
	var type := typeof(key)
	if type == Versions.FLOAT:
		return _floats.format(key, false).trim_suffix(".0")
	if type == TYPE_OBJECT:
		if not is_instance_valid(key):
			return "<null>"
		return "<%s>" % (names.name_of(key) if key is Node else key.get_class())
	if _members.has(type) or type >= TYPE_ARRAY and depth < 4:
		var parts := []
		for part in _members[type] if type < TYPE_ARRAY else range(key.size()):
			parts.append(_label(key[part], depth + 1))
		return "(%s)" % Text.join(parts, ",")
	if type in [TYPE_INT, TYPE_STRING, Versions.STRING_NAME, TYPE_NODE_PATH]:
		return NodeNames.without_counters(str(key))
	return str(key).to_lower() if type <= TYPE_BOOL else "<key>"
