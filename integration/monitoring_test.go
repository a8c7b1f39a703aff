package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func readDeployed(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAlertRules(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml"}} {
		promtool := exec.Command(testenv.Program(t, "promtool"), args...)
		promtool.Dir = filepath.Join(testenv.ModuleRoot(t), "deploy", "prometheus")
		if printed, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, printed)
		}
	}
}

// startPrometheus runs the deployed configuration from dir, only faster, and without its fixed target.
func startPrometheus(t *testing.T, program, dir string) (address string) {
	config := strings.NewReplacer(`["127.0.0.1:9405"]`, "[]", ": 5s", ": 500ms", ": 15s", ": 500ms").Replace(readDeployed(t, "prometheus/prometheus.yml"))
	for name, content := range map[string]string{"prometheus.yml": config, "alerts.yml": readDeployed(t, "prometheus/alerts.yml")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = free.Addr().String()
	free.Close()
	startProcess(t, command(t, program, "--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	return address
}

// yieldsANumber reports whether a query has had a value other than NaN in the last minute.
func yieldsANumber(t *testing.T, prometheus, query string) bool {
	now := time.Now().Unix()
	response, err := http.PostForm("http://"+prometheus+"/api/v1/query_range", url.Values{
		"query": {query}, "start": {fmt.Sprint(now - 60)}, "end": {fmt.Sprint(now)}, "step": {"1"},
	})
	if err != nil {
		return false // still starting
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Values [][2]json.RawMessage }
		}
	}
	if json.NewDecoder(response.Body).Decode(&answer); answer.Error != "" { //nolint:errcheck // it answers in plain text while it starts
		t.Fatalf("%s: %s", query, answer.Error)
	}
	for _, series := range answer.Data.Result {
		if slices.ContainsFunc(series.Values, func(sample [2]json.RawMessage) bool { return string(sample[1]) != `"NaN"` }) {
			return true
		}
	}
	return false
}

func dashboardQueries(t *testing.T, timeRange string) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readDeployed(t, "grafana/wsxd.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$instance", ".+", "$__rate_interval", "20s", "$__range", timeRange)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) < len(dashboard.Panels) {
		t.Fatalf("found only %d queries", len(queries))
	}
	return queries
}

func TestEveryDashboardQueryAgainstPrometheusScrapingASoak(t *testing.T) {
	t.Parallel()
	program, dir := testenv.Program(t, "prometheus"), t.TempDir()
	queries := append(dashboardQueries(t, "1m"), "wsxd_info", `ALERTS{alertname="WsxdDesync",alertstate="firing"}`)
	running := startWsxd(t, "soak", "--peers", "2", "--duration", "1h", "--match-ticks", "200", "--speed", "4", "--dir", filepath.Join(dir, "soak"))
	defer running.interrupt()
	soakTargets(t, filepath.Join(dir, "soak", "targets.json"))
	prometheus := startPrometheus(t, program, dir)
	for _, query := range queries {
		waitFor(t, "a value of "+query, func() bool { return yieldsANumber(t, prometheus, query) })
	}
}

func TestDashboardCountsDesyncsThatPrecedeAScrape(t *testing.T) {
	t.Parallel()
	var query string
	for _, candidate := range dashboardQueries(t, "1h") {
		if strings.Contains(candidate, "wsxd_desyncs_total") {
			query = candidate
		}
	}
	tests := "tests:\n"
	for _, c := range []struct {
		desyncs, started string
		want             int
	}{
		{"_x80 1x20", "_x80 5x20", 1},                     // before the first scrape
		{"_x80 2 stale", "_x80 5 stale", 2},               // scraped only once
		{"1x80 1x20", "5x80 9x20", 1},                     // started again, to the same count
		{"_x70 1x5 0x5 2x20", "_x70 5x5 9x25", 3},         // started again from none
		{"3x70 stale _ 3x9 4x20", "5x70 stale _ 5x30", 1}, // a failed scrape counts nothing again
	} {
		tests += fmt.Sprintf(`- interval: 1m
  input_series:
  - {series: 'wsxd_desyncs_total{job="j",instance="a"}', values: %q}
  - {series: 'process_start_time_seconds{job="j",instance="a"}', values: %q}
  promql_expr_test: [{expr: %q, eval_time: 100m, exp_samples: [{value: %d}]}]
`, c.desyncs, c.started, query, c.want)
	}
	startProcess(t, command(t, testenv.Program(t, "promtool"), "test", "rules", writeHubFile(t, t.TempDir(), "test.yml", []byte(tests)))).mustExit(0)
}
