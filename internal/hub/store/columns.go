package store

import (
	"encoding/json"
	"time"
)

// scanner adapts a function to sql.Scanner.
type scanner func(value any) error

func (s scanner) Scan(value any) error { return s(value) }

// asTime reads microseconds; NULL leaves the zero time.
func asTime(into *time.Time) scanner {
	return func(value any) error {
		if micros, known := value.(int64); known {
			*into = time.UnixMicro(micros).UTC()
		}
		return nil
	}
}

func asJSON(into any) scanner {
	return func(value any) error {
		text, _ := value.(string)
		return json.Unmarshal([]byte(text), into)
	}
}

// toJSON is for this package's own plain structs, which always encode.
func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func hourOf(at time.Time) int64 { return at.Unix() / 3600 }
