# Makes the steps of a patch. It walks both records as the other clients do, but a step costs
# GDScript far more than sending bytes does, so it passes over stretches where changes are dense.

const Record := preload("record.gd")
const Versions := preload("versions.gd")

const NEARBY := 20  # how far a changed value is followed, on each side
const BLOCK := 128
const WINDOW := 8  # the bytes of an entry of the index
const STRIDE := 4  # the distance between entries
const REACH := 512  # the index covers this many bytes on each side of a lost place
const STEP_WORTH := 128  # a step is worth its time if it copies this much
const WASTE_LIMIT := 1024  # once steps have fallen short by this much, a stretch is passed over

var _base := StreamPeerBuffer.new()
var _target := StreamPeerBuffer.new()
var _out := StreamPeerBuffer.new()
var _t := 0  # in the target
var _b := 0  # in the base
var _cursor := 0  # of the patch, in the base
var _written := 0  # of the target


func steps(base, target):
	_base.data_array = base
	_target.data_array = target
	_out = StreamPeerBuffer.new()
	_t = 0
	_b = 0
	_cursor = 0
	_written = 0
	var waste := 0
	var waste_from := 0
	while base.size() > 0 and _t < target.size():
		var same := _common(base, target)
		if same > 0:
			_step(target, _b, same)
		waste += STEP_WORTH - same
		if waste <= 0:
			waste = 0
			waste_from = _t
		elif waste > WASTE_LIMIT:
			# Passing over as much again at most doubles the patch.
			_b = int(min(_b + _t - waste_from, base.size()))
			_t = int(min(2 * _t - waste_from, target.size()))
			waste = WASTE_LIMIT - 2 * STEP_WORTH
		if not _realign():
			_scan(base, target)
			waste += 2 * STEP_WORTH
	if _written < target.size():
		_t = target.size()
		_step(target, _cursor + _t - _written, 0)
	return _out.data_array


func _common(base, target) -> int:
	var most := int(min(target.size() - _t, base.size() - _b))
	var same := 0
	var block := BLOCK
	while block >= BLOCK:  # which the engine compares
		var end := same + block
		var ours = Versions.slice(target, _t + same, _t + end) if end <= most else null
		if end <= most and ours == Versions.slice(base, _b + same, _b + end):
			same = end
			block *= 2
		else:
			block >>= 1
	if same + 8 <= most:
		_base.seek(_b + same)
		_target.seek(_t + same)
		while same + 8 <= most and _base.get_64() == _target.get_64():
			same += 8
	while same < most and base[_b + same] == target[_t + same]:
		same += 1
	return same


func _step(target, from: int, copied: int) -> void:
	var fresh := _t - _written
	var seek := from - _cursor - fresh
	Record.put_varint(_out, fresh * 2 + int(seek != 0))
	_out.put_data(Versions.slice(target, _written, _t))
	if seek != 0:
		Record.put_varint(_out, Record.zigzag(seek))
	Record.put_varint(_out, copied)
	_cursor = from + copied
	_b = _cursor
	_t += copied
	_written = _t


# Finds four equal bytes nearby: after a value of the same length, or else of another.
func _realign() -> bool:
	var ours := []
	var theirs := []
	for i in int(min(NEARBY, min(_target.get_size() - _t, _base.get_size() - _b) - 4)) + 1:
		_target.seek(_t + i)
		_base.seek(_b + i)
		ours.append(_target.get_u32())
		theirs.append(_base.get_u32())
		if i > 0 and ours[i] == theirs[i]:
			return _move(i, i)
	for i in range(1, ours.size()):
		var in_base := theirs.rfind(ours[i], i - 1)
		var in_target := ours.rfind(theirs[i], i - 1)
		if in_base >= 0 or in_target >= 0:
			return _move(i, in_base) if in_base >= in_target else _move(in_target, i)
	return false


func _move(in_target: int, in_base: int) -> bool:
	_t += in_target
	_b += in_base
	return true


# Passes over new bytes, ever faster, until a window is found in the base.
func _scan(base, target) -> void:
	var index := {}
	var last := int(min(_b + REACH, base.size() - WINDOW))
	for at in range(int(max(_b - REACH, 0)) & -STRIDE, last + 1, STRIDE):
		_base.seek(at)
		index[_base.get_64()] = at
	var t := _t
	while t + WINDOW <= target.size():
		_target.seek(t)
		var word := _target.get_64()
		var from := _b + t - _t
		if from + WINDOW <= base.size():
			_base.seek(from)
		if from + WINDOW > base.size() or _base.get_64() != word:
			from = index.get(word, -1)
		if from >= 0:
			while t > _t and from > 0 and target[t - 1] == base[from - 1]:
				t -= 1
				from -= 1
			_t = t
			_b = from
			return
		t += 1 + ((t - _t) >> 6) * 2  # odd, so that it meets the index's stride
	_t = target.size()
