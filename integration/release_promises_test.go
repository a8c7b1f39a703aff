package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"
)

// promises are statements about an edition, such as "run has --host". A later one may add to them.
type promises map[string]bool

func (p promises) add(format string, args ...any) { p[fmt.Sprintf(format, args...)] = true }

func mustKeep(t *testing.T, old, present promises) {
	t.Helper()
	if len(old) == 0 {
		t.Fatal("nothing was learnt about the release")
	}
	for _, promise := range slices.Sorted(maps.Keys(old)) {
		if !present[promise] {
			t.Errorf("true of the release, but no longer: %s", promise)
		}
	}
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// addKeys adds a JSON document's keys and their types. A null promises only its key.
func (p promises) addKeys(t *testing.T, name, document string) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		if p.add("%s exists", path); value != nil {
			p.add("%s is a %T", path, value)
		}
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		}
	}
	walk(name+": ", decodeJSON[any](t, document))
}

// sentenceKeys hold words for people, which a later release may choose anew.
var sentenceKeys = []string{"summary", "next", "notes", "headline", "title", "finding"}

// addFacts adds a JSON document's values, except under the given keys.
func (p promises) addFacts(t *testing.T, name, document string, except ...string) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				if !slices.Contains(except, key) {
					walk(path+"."+key, member)
				} else if member != "" {
					p.add("%s.%s is given", path, key)
				}
			}
		case []any:
			p.add("%s has %d items", path, len(value))
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			p.add("%s = %#v", path, value)
		}
	}
	walk(name+": ", decodeJSON[any](t, document))
}

// addMetrics adds each series' name, type and labels, and the labels' values unless they tell who is playing.
func (p promises) addMetrics(t *testing.T, exposition string) {
	t.Helper()
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(exposition))
	if err != nil {
		t.Fatal(err)
	}
	for name, family := range families {
		p.add("metric %s is a %s", name, family.GetType())
		for _, series := range family.Metric {
			for _, label := range series.Label {
				p.add("metric %s has the label %s", name, label.GetName())
				if !slices.Contains([]string{"name", "version"}, label.GetName()) {
					p.add("metric %s has %s=%q", name, label.GetName(), label.GetValue())
				}
			}
		}
	}
}
