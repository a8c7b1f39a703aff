package plot

import (
	"html/template"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mustContain(t *testing.T, svg template.HTML, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(svg), part) {
			t.Errorf("no %s in\n%s", part, svg)
		}
	}
}

func TestBarsStackAndOutsideTextStaysText(t *testing.T) {
	mustContain(t, Bars(`"name"`, []Column{{}, {"<b>", []Part{{1, 0, "</title><script>"}, {0, 1, "none"}, {3, 5, "top"}}}}),
		`<rect class="series-0" x="57.50%" y="107.5" width="35.00%" height="32.5"`,
		`<rect class="series-5" x="57.50%" y="10.0" width="35.00%" height="97.5"`,
		`aria-label="&#34;name&#34;"`, "&lt;b&gt;", "&lt;/title&gt;&lt;script&gt;")
}

func TestLinesSpanTheirAxes(t *testing.T) {
	mustContain(t, Lines("", " s", Curve{}, Curve{Points: []Point{{0, 0}, {0.4, 5000}}}),
		`class="series-1" points="0.00,130.0 100.00,0.0 "`, ">0.3 s<", ">5,000<")
}

func TestASparkShowsTheSmallestCount(t *testing.T) {
	mustContain(t, Spark([]int{1000, 0, 1}), `y="0.0" width="25.00%" height="28.0"`, `x="66.67%" y="26.0"`)
}

func TestAnAxisCoversItsExtentInFewSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := float64(rapid.IntRange(0, 1e9).Draw(t, "count"))
		if a := newAxis(count, 1); a.steps < 1 || a.steps > 5 || a.share(count) > 1 || strings.Contains(a.label(1), ".") {
			t.Fatalf("%+v", a)
		}
	})
}
