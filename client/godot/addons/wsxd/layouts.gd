# Which properties of an object are state, and which of those are local or watched.

const Versions := preload("versions.gd")

const MARKS := {"WSXD_WATCH": "watched", "WSXD_LOCAL": "local", "WSXD_SKIP": "skipped"}
const MAX_LAYOUTS := 4096

var problems := []

var _layouts := {}


# Returns the names that are "hashed", "local", "watched" and "skipped".
func of(object: Object) -> Dictionary:
	var source = object.get_script()
	var key := "%s %d" % [object.get_class(), source.get_instance_id() if source else 0]
	if not _layouts.has(key):
		if _layouts.size() >= MAX_LAYOUTS:
			_layouts.clear()
		_layouts[key] = _make(object)
	return _layouts[key]


func _make(object: Object) -> Dictionary:
	var names := []
	for type in Versions.PROPERTIES:
		if object.is_class(type):
			names += Versions.PROPERTIES[type]
	var variables := []
	var known := {}
	for property in object.get_property_list():
		known[property.name] = true
		if property.usage & PROPERTY_USAGE_SCRIPT_VARIABLE != 0 and not MARKS.has(property.name):
			variables.append(property.name)
	variables.sort()  # their order differs between versions of Godot
	var roles := {}
	for name in names + variables:
		roles[name] = "hashed"
	for mark in MARKS:
		for name in _listed(object, mark, known):
			roles[name] = MARKS[mark]
	for name in _listed(object, "WSXD_ALSO", known):
		roles[name] = roles.get(name, "hashed")
	roles.erase("WSXD_ALSO")
	var layout := {"hashed": [], "local": [], "watched": [], "skipped": []}
	for name in roles:
		layout[roles[name]].append(name)
	return layout


func _listed(object: Object, mark: String, known: Dictionary) -> Array:
	var listed = object.get(mark)
	if typeof(listed) == TYPE_NIL:
		return []
	var names := []
	for name in listed if typeof(listed) >= TYPE_ARRAY else [listed]:
		if known.has(str(name)):
			names.append(str(name))
		else:
			var where: String = object.get_script().resource_path if object.get_script() else ""
			problems.append('%s in %s names "%s", which is no property' % [mark, where, str(name)])
	return names
