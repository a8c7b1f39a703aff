# Finds the daemon's TCP address and token.

const Text := preload("text.gd")
const Versions := preload("versions.gd")

const MAX_FILE := 8 << 10

var host := ""  # empty if nothing names a daemon that Godot can reach
var port := 0
var token := ""
var problem := ""

var _versions := Versions.new()


func find(given: String, given_token: String) -> void:
	var named := {"socket": given, "token": given_token}
	if given == "":
		named = {
			"socket": Versions.environment("WSXD_SOCKET"),
			"fallback": Versions.environment("WSXD_SOCKET_FALLBACK"),
			"token": Versions.environment("WSXD_SOCKET_TOKEN"),
		}
	if named.socket == "":
		named = _read_file()
	host = ""
	problem = ""
	token = named.get("token", "")
	var address: String = named.get("socket", "")
	if address.to_lower().begins_with("unix:") and address.length() > 5:
		address = named.get("fallback", "")
		if address == "":
			problem = "the daemon offers only a Unix socket, which Godot cannot use: "
			problem += "start it with --socket tcp:127.0.0.1:0"
	if address != "" and not _parse(address.to_lower()):
		problem = 'the daemon\'s address "%s" is neither unix:PATH nor tcp:127.0.0.1:PORT' % address


# Takes loopback only, so that no typing mistake can send the token and the state elsewhere.
func _parse(address: String) -> bool:
	var colon := address.rfind(":")
	if not address.begins_with("tcp:") or colon < 5:
		return false
	var ip := address.substr(4, colon - 4)
	ip = {"localhost": "127.0.0.1", "[::1]": "::1"}.get(ip, ip)
	var loopback: bool = ip == "::1" or ip.begins_with("127.") and not ":" in ip
	var digits := address.substr(colon + 1)
	if not loopback or not ip.is_valid_ip_address() or not Text.is_digits(digits, 5):
		return false
	port = digits.to_int()
	if port >= 1 and port <= 65535:
		host = ip
	return host != ""


func _read_file() -> Dictionary:
	var named := {}
	var path := _file_path()
	if path != "":
		for line in _versions.read_file(path, MAX_FILE).split("\n"):
			var pair = line.trim_suffix("\r").split("=", true, 1)
			if pair.size() == 2:
				named[pair[0]] = pair[1]
	return named


func _file_path() -> String:
	if Versions.environment("WSXD_ADDRESS_FILE") != "":
		return Versions.environment("WSXD_ADDRESS_FILE")
	var base := Versions.environment("HOME")
	var below := "/.local/share"
	if OS.get_name() == "Windows":
		base = Versions.environment("LOCALAPPDATA")
		below = ""
	elif OS.get_name() in ["OSX", "macOS"]:
		below = "/Library/Application Support"
	elif Versions.environment("XDG_DATA_HOME").begins_with("/"):
		base = Versions.environment("XDG_DATA_HOME")
		below = ""
	return "" if base == "" else base + below + "/wsxd/address"
