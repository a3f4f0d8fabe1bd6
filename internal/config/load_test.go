package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func loadText(t *testing.T, text string, flags *pflag.FlagSet) (Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file, flags)
}

func TestFlagsOverEnvironmentOverFile(t *testing.T) {
	t.Setenv("TOOLTRAIL_HOST", "from-env")
	t.Setenv("TOOLTRAIL_LIMITS_INPUT", "2MiB")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("host", "", "")
	if err := flags.Parse([]string{"--host=from-flag"}); err != nil {
		t.Fatal(err)
	}
	c, err := loadText(t, "\ufeffhost: from-file\r\n\r\nheartbeat: 2 days\r\ncapture:\r\njournal:\r\n  input: no\r\nlimits:\r\n  input: 1MiB\r\n", flags)
	if err != nil || c.Host != "from-flag" || c.Limits.Input != 2<<20 || c.Journal.Input || time.Duration(c.Heartbeat) != 48*time.Hour {
		t.Errorf("got %+v, %v", c, err)
	}
	if got, want := Changed(Default(), c), []string{"heartbeat", "host", "journal.input", "limits.input"}; !slices.Equal(got, want) {
		t.Errorf("changed: %v", got)
	}
}

func TestErrorsNameTheSetting(t *testing.T) {
	for text, want := range map[string]string{
		"jornal:\n  input: true":                      `unknown setting "jornal.input"`,
		"journal:\n  imput: true":                     "there are journal.input",
		"journal: true":                               `"journal"`,
		"journal:\n  input: maybe":                    "journal.input",
		"heartbeat: 30":                               "heartbeat",
		"limits:\n  input: lots":                      "limits.input",
		"limits:\n  input: 1,5MB":                     "limits.input",
		"limits:\n  input: 1GiB":                      "limits.input",
		"limits:\n  nesting: 10.5":                    "limits.nesting",
		"metrics:\n  listen: 9464":                    "metrics.listen",
		"host: a\nhost: b":                            "line 2",
		"clickhouse:\n  dsn: clickhouse://u:hush%@db": "clickhouse.dsn",
	} {
		if _, err := loadText(t, text, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	t.Setenv("TOOLTRAIL_CLICKHOUSE_DNS", "x")
	if _, err := loadText(t, "", nil); err == nil || !strings.Contains(err.Error(), "TOOLTRAIL_CLICKHOUSE_DNS") {
		t.Errorf("got %v", err)
	}
}

func TestEverySettingIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for key := range Default().Settings() {
		if !strings.Contains(string(manual), "`"+key+"`") {
			t.Errorf("%s is not in docs/configuration.md", key)
		}
	}
}
