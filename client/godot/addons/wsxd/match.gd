# A match: its options, and what the daemon knows of it.

const WsxdHistory := preload("history.gd")
const JsonWriter := preload("json_writer.gd")
const WsxdLink := preload("link.gd")
const Options := preload("options.gd")
const Text := preload("text.gd")

const NO_TICK := -1
const MAX_KEPT_TICKS := 1 << 18
const DEFAULTS := {
	"components": [],
	"contributors": [],
	"tick_ms": 0.0,
	"hash_version": 0,
	"content": "",
	"mod_list": null,
	"setup": null,
	"setup_json": "",
	"field_types": {},
	"rollback": false,
	"spectator": false,
	"authority": false,
	"resume": false,
	"compare_trace": false,
	"compare_input": false,
	"details": "push",
	"keep_ticks": 0,
	"keep_bytes": 0,
	"owner_id": 0,
	"lobby_id": 0,
}
const CONTRIBUTOR := {"name": "", "version": 0, "every": 0}

var options: Dictionary = DEFAULTS.duplicate(true)
var periods := {}  # of the contributors, by name
var history := WsxdHistory.new()
var is_open := false
var started := false  # the daemon heard of it, or missed a tick of it
var shed := 0  # ticks, which the daemon cannot tell from those that a game leaves out

var _line := ""


# Opens the match, unless its options make no sense.
func configure(id: String, given: Dictionary, link: WsxdLink) -> void:
	options = Options.complete(given, DEFAULTS, link)
	if options.components.size() > 6 or options.contributors.size() > 120:
		link.complain("a match has at most 6 components and 120 contributors")
		return
	if not options.details in ["push", "pull", "none"]:
		link.complain('the option "details" is "push", "pull" or "none"')
		return
	var components := []
	for component in options.components:
		components.append(str(component))
	options["components"] = components
	var tick_ms: float = options.tick_ms if options.tick_ms > 0 else 20.0
	var ticks: int = options.keep_ticks if options.keep_ticks > 0 else int(5000 / max(tick_ms, 1))
	history.max_ticks = int(clamp(ticks, 1, MAX_KEPT_TICKS))
	history.max_bytes = options.keep_bytes if options.keep_bytes > 0 else 64 << 20
	_line = '{"type":"begin","match":' + Text.quote(id) + _members(_contributors(link), link)
	is_open = true


func begin_line() -> String:
	return _line + (',"resume":true' if options.resume or started else "")


func shed_member() -> String:
	return ',"shed":%s' % str(shed) if shed > 0 else ""


func _contributors(link: WsxdLink) -> Array:
	var list := []
	for given in options.contributors:
		var named = given if typeof(given) == TYPE_DICTIONARY else {"name": given}
		var contributor := Options.complete(named, CONTRIBUTOR, link)
		periods[contributor.name] = int(max(contributor.every, 1))
		for key in ["version", "every"]:
			if contributor[key] == 0:
				contributor.erase(key)
		list.append(contributor)
	return list


func _members(contributors: Array, link: WsxdLink) -> String:
	var compared := []
	for word in ["trace", "input"]:
		if options["compare_" + word]:
			compared.append(word)
	var members := {
		"hashVersion": options.hash_version,
		"content": options.content,
		"components": options.components,
		"contributors": contributors,
		"rollback": options.rollback,
		"spectator": options.spectator,
		"ownerId": options.owner_id,
		"lobbyId": options.lobby_id,
		"tickMs": options.tick_ms,
		"detailMode": "pull" if options.details == "pull" else "",
		"authority": options.authority,
		"compare": compared,
		"fieldTypes": options.field_types,
		"modList": options.mod_list,
		"setup": options.setup if options.setup_json == "" else null,
	}
	var line := ""
	var writer := JsonWriter.new()
	for key in members:
		var json: String = writer.write(members[key])
		if writer.failed:
			link.complain("the match's %s holds an object or a cycle: pass plain values" % key)
		elif key.ends_with("Id") and members[key] != 0:
			line += ',"%s":%s' % [key, Text.unsigned(members[key])]
		elif json != "null" and (key in ["modList", "setup"] or members[key]):
			line += ',"%s":%s' % [key, json]
	return line + (',"setup":' + Text.one_line(options.setup_json) if options.setup_json else "")
