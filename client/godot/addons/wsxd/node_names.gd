# Names nodes alike on all machines. A name that Godot makes up, such as "@Bullet@57", holds a
# counter that every unnamed node advances. It becomes "Bullet", "Bullet#2" and so on, in the order
# of the tree and counting only nodes that are described.

const Text := preload("text.gd")
const Versions := preload("versions.gd")

# The described nodes by their names, and those in order.
var nodes := {}
var sorted := []

var _listed := []  # the nodes and paths that these were made from
var _names := {}  # by instance id, also of their ancestors
var _taken := {}  # how often each name was given
var _scene_roots := {}  # their names, by file


# A game may keep the name or the path of such a node as text.
static func without_counters(text: String) -> String:
	if not "@" in text:
		return text
	var steps := []
	for step in text.split("/"):
		var parts = step.split("@")
		var made_up: bool = parts.size() == 3 and parts[0] == "" and Text.is_digits(parts[2], 10)
		steps.append("@%s@" % parts[1] if made_up else step)
	return Text.join(steps, "/")


# Takes the nodes in the order of the tree.
func update(described: Array) -> void:
	var listed := []
	for node in described:
		listed.append(node.get_instance_id())
		listed.append(node.get_path())
	if listed == _listed:
		return
	_listed = listed
	_names = {}
	_taken = {}
	nodes = {}
	for node in described:
		nodes[_assign(node)] = node
	sorted = nodes.keys()
	sorted.sort()  # named nodes may have been added in another order


# Names any node, for a reference to it.
func name_of(node: Node) -> String:
	var id := node.get_instance_id()
	if _names.has(id):
		return _names[id]
	return (name_of(node.get_parent()) + "/" if _is_nested(node) else "") + _label(node)


func _assign(node: Node) -> String:
	var id := node.get_instance_id()
	if not _names.has(id):
		var path := (_assign(node.get_parent()) + "/" if _is_nested(node) else "") + _label(node)
		var unique := path
		while _taken.has(unique):
			_taken[path] += 1
			unique = "%s#%d" % [path, _taken[path]]
		_taken[unique] = 1
		_names[id] = unique
	return _names[id]


func _is_nested(node: Node) -> bool:
	if not node.is_inside_tree():
		return node.get_parent() != null
	return node.get_parent() != null and node.get_parent().get_parent() != null


func _label(node: Node) -> String:
	var given := str(node.name)
	if given != "" and not given.begins_with("@"):
		return given
	# Godot 3 keeps the name that was taken between the two @. Godot 4 puts the class there.
	var wanted: String = given.split("@")[1] if given != "" else ""
	if wanted != "" and wanted != node.get_class():
		return wanted
	var file := Versions.scene_file(node)
	if file == "":
		return node.get_class()
	if not _scene_roots.has(file):
		var scene = load(file)
		_scene_roots[file] = str(scene.get_state().get_node_name(0)) if scene else node.get_class()
	return _scene_roots[file]
