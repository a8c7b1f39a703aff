package index

import (
	"database/sql"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"sync"
)

// dialect puts queries into PostgreSQL's words, each once.
type dialect struct{ known sync.Map }

// translate numbers the parameters as SQLite does, and gives each the type of its value.
func (d *dialect) translate(query string, args []any) string {
	kinds := make([]byte, len(args))
	for i, arg := range args {
		kinds[i] = kindOf(arg)
	}
	key := [2]string{query, string(kinds)}
	if known, is := d.known.Load(key); is {
		return known.(string)
	}
	highest := 0
	translated := regexp.MustCompile(`'[^']*'|\?\d*`).ReplaceAllStringFunc(query, func(word string) string {
		if word[0] != '?' {
			return word
		}
		number, err := strconv.Atoi(word[1:])
		if err != nil {
			number = highest + 1
		}
		highest = max(highest, number)
		form := "$%d"
		if number >= 1 && number <= len(kinds) {
			form = [...]string{"$%d", "$%d::bigint", "$%d::float8", `($%d::text COLLATE "C")`, "$%d::bytea"}[kinds[number-1]]
		}
		return fmt.Sprintf(form, number)
	})
	d.known.Store(key, translated)
	return translated
}

const (
	untyped byte = iota
	integer
	float
	text
	blob
)

func kindOf(arg any) byte {
	switch arg.(type) {
	case sql.NullInt64:
		return integer
	case sql.NullString:
		return text
	case []byte:
		return blob
	}
	switch value := reflect.ValueOf(arg); {
	case value.CanInt(), value.CanUint():
		return integer
	case value.CanFloat():
		return float
	case value.Kind() == reflect.String:
		return text
	}
	return untyped
}
