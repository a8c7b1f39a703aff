package client

import "github.com/wsxd/wsxd/internal/record"

// FieldType says how a field is shown and read. It changes no hash. Give the
// Path and one of the other three.
type FieldType struct {
	// Path has no indexes: "units[].x".
	Path string
	// Type is "fixed16" or another N, "bits", "wrapping", "id", "random", "bytes" or "text".
	Type string
	// Names are those of an enum's values, from 0 on.
	Names []string
	// Layout names the parts of bytes.
	Layout []ByteRange
}

// ByteRange is a named part of a field of bytes.
type ByteRange struct {
	Offset uint32 `json:"offset"`
	Size   uint32 `json:"size"`
	Name   string `json:"name"`
}

// marshalFieldTypes returns a JSON object, or nil.
func marshalFieldTypes(types []FieldType) (text []byte) {
	if len(types) == 0 {
		return nil
	}
	for _, field := range types {
		text = append(record.AppendQuoted(append(text, ','), field.Path), ':')
		switch {
		case len(field.Layout) > 0:
			text = append(text, marshal(field.Layout)...)
		case len(field.Names) > 0:
			text = append(text, marshal(field.Names)...)
		default:
			text = record.AppendQuoted(text, field.Type)
		}
	}
	text[0] = '{'
	return append(text, '}')
}
