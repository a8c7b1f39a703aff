# The daemon's lobby, and the packets of a game that carries them. An id is its 64 bits.

const JsonWriter := preload("json_writer.gd")
const WsxdLink := preload("link.gd")
const Options := preload("options.gd")
const Text := preload("text.gd")

const MEMBER := {"id": 0, "name": "", "keys": {}}

var _link: WsxdLink
var _join_line := ""
var _members_line := ""


func _init(link: WsxdLink) -> void:
	_link = link


func join(lobby: String, secret := "", server := "") -> void:
	_join_line = '{"type":"join","lobby":' + Text.quote(lobby)
	if secret != "":
		_join_line += ',"secret":' + Text.quote(secret)
	if server != "":
		_join_line += ',"server":' + Text.quote(server)
	_link.send_control(_join_line)


func leave() -> void:
	_join_line = '{"type":"leave"'
	_link.send_control(_join_line)


# Says who else is in the lobby, as dictionaries with "id", "name" and "keys".
func members(own_id: int, others: Array) -> void:
	var parts := []
	for given in others:
		if typeof(given) != TYPE_DICTIONARY:
			_link.complain('a member is a dictionary with "id", "name" and "keys"')
			return
		var member := Options.complete(given, MEMBER, _link)
		var json := '{"id":%s,"name":%s' % [Text.unsigned(member.id), Text.quote(member.name)]
		if member["keys"].size() > 0:
			json += ',"keys":' + JsonWriter.new().write(member["keys"])
		parts.append(json + "}")
	_members_line = '{"type":"members","self":' + Text.unsigned(own_id)
	_members_line += ',"members":[' + Text.join(parts, ",") + "]"
	_link.send_control(_members_line)


# Passes on a packet that the game received for wsxd.
func packet(from: int, data) -> void:
	var line := '{"type":"packet","peer":%s,"data":"%s"' % [Text.unsigned(from), Text.to_hex(data)]
	_link.send_other(line, WsxdLink.ESSENTIAL)


func start_connection() -> void:
	_link.send_control(_join_line)
	_link.send_control(_members_line)
