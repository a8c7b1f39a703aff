# Checks dictionaries of options, which GDScript does not.

const WsxdLink := preload("link.gd")
const Versions := preload("versions.gd")


# Returns the defaults with the given values. A default of null takes any type.
static func complete(given: Dictionary, defaults: Dictionary, link: WsxdLink) -> Dictionary:
	var options := defaults.duplicate(true)
	for key in given:
		var option := str(key)
		var value = given[key]
		if not defaults.has(option):
			link.complain('there is no option "%s"; use one of %s' % [option, str(defaults.keys())])
			continue
		var wanted := typeof(defaults[option])
		if wanted == TYPE_STRING and typeof(value) in [TYPE_INT, Versions.STRING_NAME]:
			value = str(value)
		elif wanted == Versions.FLOAT and typeof(value) == TYPE_INT:
			value = float(value)
		if wanted == TYPE_NIL or wanted == typeof(value):
			options[option] = value
		else:
			var example: String = '""' if wanted == TYPE_STRING else str(defaults[option])
			link.complain('the option "%s" needs a value of the same type as %s' % [option, example])
	return options
