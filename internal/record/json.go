package record

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// part is one of the two documents in a record.
type part bool

const (
	detailPart part = false
	watchPart  part = true
)

var errTooLarge = fmt.Errorf("the state is larger than the limit of %d MiB as JSON", MaxJSON>>20)

// JSON returns a record's detail and watch as standard JSON, or nil for one that
// it lacks. The record may be hostile. The results share no memory with it.
func JSON(record []byte) (detail, watch []byte, err error) {
	detail, hasWatch, err := render(make([]byte, 0, min(len(record)*3/2, MaxJSON)), record, detailPart, appendStrict)
	if err == nil && hasWatch {
		watch, _, err = render(nil, record, watchPart, appendStrict)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(detail) == 0 {
		detail = nil
	}
	return detail, watch, nil
}

func appendStrict(out, json []byte) ([]byte, error) {
	json, err := laxjson.Strict(json)
	if err != nil {
		return out, fmt.Errorf("the game's own JSON is not valid: %w", err)
	}
	return append(out, json...), nil
}

// AppendMembers appends the "detail" and "watch" of a line, each after a comma.
// The game's own JSON is left for the daemon to check.
func AppendMembers(line, record []byte) ([]byte, error) {
	line, hasWatch, err := appendMember(line, `,"detail":`, record, detailPart)
	if err == nil && hasWatch {
		line, _, err = appendMember(line, `,"watch":`, record, watchPart)
	}
	return line, err
}

func appendMember(line []byte, key string, record []byte, wanted part) ([]byte, bool, error) {
	out, hasWatch, err := render(append(line, key...), record, wanted, func(out, json []byte) ([]byte, error) {
		return append(out, json...), nil
	})
	if len(out) == len(line)+len(key) {
		out = out[:len(line)]
	}
	return out, hasWatch, err
}

// render appends one part, if the record has it, and checks the form of both.
// A part is either fields or the game's own JSON, which own appends.
func render(out, record []byte, wanted part, own func(out, json []byte) ([]byte, error)) (_ []byte, hasWatch bool, err error) {
	var (
		closers      [MaxDepth + 1]byte
		depth        int
		inside       part
		opened, done bool
		f            Field
	)
	start := len(out)
	closers[0] = '}'
	for at := 0; at < len(record); {
		n := f.Read(record[at:])
		if n == 0 || depth == 0 && f.Kind == End || depth > 0 && f.Kind >= Watch {
			return out, hasWatch, fmt.Errorf("the state's record is damaged at byte %d", at)
		}
		if at += n; depth == 0 {
			inside = f.Kind == Watch || f.Kind == WatchJSON
			hasWatch = hasWatch || inside == watchPart
		}
		if inside == wanted {
			switch {
			case done || opened && f.Kind > Watch:
				return out, hasWatch, errors.New("the state's record has the game's own JSON and more for the same part")
			case f.Kind > Watch:
				if out, err = own(out, f.Text); err != nil {
					return out, hasWatch, err
				}
				done = true
			case !opened:
				out, opened = append(out, '{'), true
			}
			if f.Kind == End && (wanted == detailPart || depth > 1) {
				out = append(out, closers[depth])
			} else if f.Kind != End && f.Kind < Watch {
				out = appendField(out, &f, closers[depth] == '}')
			}
			if len(out)-start > MaxJSON {
				return out, hasWatch, errTooLarge
			}
		}
		switch f.Kind {
		case End:
			depth--
		case Object, Array, Watch:
			if depth++; depth > MaxDepth {
				return out, hasWatch, fmt.Errorf("the state nests beyond the limit of %d levels", MaxDepth)
			}
			if closers[depth] = '}'; f.Kind == Array {
				closers[depth] = ']'
			}
		}
	}
	if depth > 0 {
		return out, hasWatch, errors.New("the state's record is cut short")
	}
	if opened {
		out = append(out, '}')
	}
	if len(out)-start > MaxJSON {
		return out, hasWatch, errTooLarge
	}
	return out, hasWatch, nil
}

func appendField(out []byte, f *Field, named bool) []byte {
	if last := out[len(out)-1]; last != '{' && last != '[' {
		out = append(out, ',')
	}
	if named {
		out = append(AppendQuoted(out, f.Name), ':')
	}
	switch f.Kind {
	case Object:
		return append(out, '{')
	case Array:
		return append(out, '[')
	case String:
		return AppendQuoted(out, f.Text)
	case Bytes:
		return append(hex.AppendEncode(append(out, '"'), f.Text), '"')
	case Int:
		return strconv.AppendInt(out, int64(f.Value), 10)
	case Bool:
		return strconv.AppendBool(out, f.Value != 0)
	case Float32:
		return AppendFloat(out, float64(math.Float32frombits(uint32(f.Value))), 32)
	case Float64:
		return AppendFloat(out, math.Float64frombits(f.Value), 64)
	default:
		return strconv.AppendUint(out, f.Value, 10)
	}
}
