# Floats to text and back, exactly. Godot rounds in both directions.

const Text := preload("text.gd")

const LIMB := 1000000000
# A power of two keeps its first hundred digits, far more than can decide a rounding.
const MAX_LIMBS := 13
const INFINITY_BITS := 0x7ff << 52

var _bits := StreamPeerBuffer.new()
var _powers := {}  # by binary exponent, of which there are about 2,100


# Writes the fewest digits that read back as the same float, as the other clients spell them.
func format(value: float, single: bool) -> String:
	if is_nan(value):
		return '"NaN"'
	if is_inf(value):
		return '"Infinity"' if value > 0 else '"-Infinity"'
	var bits := _to_bits(value)
	var minus := "-" if bits < 0 else ""
	if abs(value) < 1 << 24 and value == floor(value):
		return minus + str(int(abs(value))) + ".0"
	if single:
		_bits.seek(0)
		_bits.put_float(value)
		_bits.seek(0)
		return minus + _shortest(_bits.get_u32() & 0x7fffffff, 23, 150)
	return minus + _shortest(bits & Text.MAX_INT, 52, 1075)


# Returns the double that is nearest to digits * 10^exponent.
func parse(digits: String, exponent: int) -> float:
	digits = digits.lstrip("0")
	var magnitude := digits.length() + exponent
	if digits == "" or magnitude < -330:
		return 0.0
	if magnitude > 310:
		return INF
	var head := digits.substr(0, 18)
	var scale := magnitude - head.length()
	var guess: float = Text.to_integer(head) * pow(10.0, scale / 2) * pow(10.0, scale - scale / 2)
	var bits := _to_bits(guess)
	digits = digits.rstrip("0")
	while bits > 0 and not _rounds_above(digits, magnitude, bits - 1):
		bits -= 1
	while bits < INFINITY_BITS and _rounds_above(digits, magnitude, bits):
		bits += 1
	_bits.seek(0)
	_bits.put_64(bits)
	_bits.seek(0)
	return _bits.get_double()


func _to_bits(value: float) -> int:
	_bits.seek(0)
	_bits.put_double(value)
	_bits.seek(0)
	return _bits.get_64()


func _rounds_above(digits: String, magnitude: int, bits: int) -> bool:
	var biased := bits >> 52
	var mantissa := bits & ((1 << 52) - 1) | (1 << 52 if biased > 0 else 0)
	var power := _power(int(max(biased, 1)) - 1076)
	var halfway := _multiply(power[0], 2 * mantissa + 1)
	if magnitude != halfway.length() + power[1]:
		return magnitude > halfway.length() + power[1]
	halfway = halfway.rstrip("0")
	return digits > halfway or digits == halfway and bits & 1 == 1


func _shortest(bits: int, width: int, bias: int) -> String:
	var biased := bits >> width
	var fraction := bits & ((1 << width) - 1)
	var middle := 4 * (fraction | (1 << width if biased > 0 else 0))
	var power := _power(int(max(biased, 1)) - bias - 2)
	# All between the two halfway points reads back as this float; so do they, if it is even.
	var above := _multiply(power[0], middle + 2)
	var cut := int(max(above.length() - 18, 0))
	var below := _multiply(power[0], middle - (1 if fraction == 0 and biased > 1 else 2))
	var exact := _multiply(power[0], middle)
	var odd := bits & 1 == 1
	var low := _head(below, cut) + (1 if odd or _has_tail(below, cut) else 0)
	var high := _head(above, cut) - (1 if odd and not _has_tail(above, cut) else 0)
	var unit := 1
	var exponent: int = power[1] + cut
	while high / (unit * 10) * (unit * 10) >= low:
		unit *= 10
		exponent += 1
	var head := _head(exact, cut)
	var digits := head / unit
	var excess := 2 * (head % unit) - unit
	if excess > 0 or excess == 0 and (digits & 1 == 1 or _has_tail(exact, cut)):
		digits += 1
	if digits * unit < low:
		digits += 1
	elif digits * unit > high:
		digits -= 1
	return _spell(str(digits), exponent)


func _spell(digits: String, exponent: int) -> String:
	var point := digits.length() + exponent
	if point < -4 or point > 15:
		var mantissa := digits.insert(1, ".").trim_suffix(".")
		return "%se%s%02d" % [mantissa, "-" if point < 1 else "+", int(abs(point - 1))]
	if exponent >= 0:
		return digits + ("0".repeat(exponent) if exponent > 0 else "") + ".0"
	return digits.insert(point, ".") if point > 0 else "0." + digits.pad_zeros(-exponent)


func _head(digits: String, cut: int) -> int:
	var size := digits.length() - cut
	if size <= 9:
		return digits.substr(0, size).to_int()
	return digits.substr(0, size - 9).to_int() * LIMB + digits.substr(size - 9, 9).to_int()


func _has_tail(digits: String, cut: int) -> bool:
	return digits.rstrip("0").length() > digits.length() - cut


# Returns 2^exponent as [limbs, the lowest first; a power of ten].
func _power(exponent: int) -> Array:
	if not _powers.has(exponent):
		var limbs := [1]
		var tens := int(min(exponent, 0))
		for left in range(int(abs(exponent)), 0, -12):
			var factor := 1
			for _i in int(min(left, 12)):
				factor *= 5 if exponent < 0 else 2
			var carry := 0
			for i in limbs.size():
				carry += limbs[i] * factor
				limbs[i] = carry % LIMB
				carry /= LIMB
			if carry > 0:
				limbs.append(carry)
			if limbs.size() > MAX_LIMBS:
				limbs.pop_front()
				tens += 9
		_powers[exponent] = [limbs, tens]
	return _powers[exponent]


func _multiply(limbs: Array, factor: int) -> String:
	var digits := ""
	var carry := 0
	for limb in limbs:
		carry += limb * (factor % LIMB)
		digits = str(LIMB + carry % LIMB).substr(1) + digits
		carry = carry / LIMB + limb * (factor / LIMB)
	return (str(carry) + digits).lstrip("0")
