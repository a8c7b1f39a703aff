package blobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// withoutAWS hides this user's own keys and endpoint.
func withoutAWS(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || name == "HOME" || name == "USERPROFILE" {
			t.Setenv(name, "")
		}
	}
}

// resolve makes no client, so no name in these tests is ever contacted.
func resolve(location string, env map[string]string) (string, error) {
	at, err := parseURL(location)
	if err == nil {
		err = at.complete(func(name string) string { return env[name] })
	}
	return strings.TrimSpace(fmt.Sprintf("%s [%s] %s %s %s", at, at.region, at.keys.access, at.keys.secret, at.keys.session)), err
}

func TestAddresses(t *testing.T) {
	type env = map[string]string
	keys := env{"AWS_ACCESS_KEY_ID": "A", "AWS_SECRET_ACCESS_KEY": "S\r\n"}
	for _, c := range []struct {
		location string
		env      env
		want     string
	}{
		{"s3://zips", keys, "s3://zips at https://s3.amazonaws.com [] A S"},
		{" S3://zips//a/b%20c/ \n", keys, "s3://zips/a/b c at https://s3.amazonaws.com [] A S"},
		{"s3://K:a/b+c%2Fd@e@zips/p?endpoint=http://h.test:1/&region=r", keys, "s3://zips/p at http://h.test:1 [r] K a/b+c/d@e"},
		{"s3://zips?endpoint=http%3A%2F%2Fh.test&access_key=K&aws_secret_access_key=a+b=&sessionToken=T&s3ForcePathStyle=true", nil, "s3://zips at http://h.test [] K a+b= T"},
		{"s3://zips?endpoint=h.test:9000", env{"AWS_ENDPOINT_URL": "http://other.test"}, "s3://zips at https://h.test:9000 []"},
		{"s3://zips", env{"AWS_ENDPOINT_URL": "http://all.test", "AWS_DEFAULT_REGION": "d"}, "s3://zips at http://all.test [d]"},
		{"s3://zips", env{"AWS_ENDPOINT_URL": "http://all.test", "AWS_ENDPOINT_URL_S3": "http://s3.test", "AWS_REGION": "r", "AWS_DEFAULT_REGION": "d"}, "s3://zips at http://s3.test [r]"},
	} {
		if got, err := resolve(c.location, c.env); err != nil || got != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.location, got, err, c.want)
		}
	}
}

func TestWrongAddressesShowNoSecret(t *testing.T) {
	for location, want := range map[string]string{
		"s3://":                                     "no valid bucket",
		"s3:/K:hunter2@zips":                        "must be a folder",
		"https://K:hunter2@h.test/zips":             "must be a folder",
		"s3://K:hunter2@h.test:9000/zips":           "endpoint=URL",
		"s3://K:hunter2?x@zips":                     "no valid bucket",
		"s3://K:hunter2/zips":                       "no valid bucket",
		"s3://hunter2@zips":                         "only one of",
		"s3://zips/p&secret_key=hunter2":            "prefix",
		"s3://zips/../p":                            "prefix",
		"s3://zips?password=hunter2":                "unknown option",
		"s3://zips?path-style=hunter2":              "true or false",
		"s3://zips?endpoint=http://K:hunter2@h":     "endpoint must be",
		"s3://zips?endpoint=http://h.test/hunter2":  "endpoint must be",
		"s3://zips?endpoint=h?secret_key=hunter2":   "endpoint must be",
		"s3://zips?endpoint=h&region=r?key=hunter2": "region",
		"s3://zips":                                 "neither keys nor an endpoint",
	} {
		if _, err := resolve(location, nil); !IsURL(location) || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want %q, got %v", location, want, err)
		}
	}
}

func TestFilesOfAWSTools(t *testing.T) {
	const credentials = "# mine\n[default]\naws_access_key_id = A\naws_secret_access_key = a/b+c\n\n[beta]\nAWS_ACCESS_KEY_ID=B\naws_secret_access_key=\"S\"\n[sso]\ncredential_process = false x\n"
	home := t.TempDir()
	save := func(name, text string) {
		must(0, os.MkdirAll(filepath.Join(home, ".aws"), 0o700))
		must(0, os.WriteFile(filepath.Join(home, ".aws", name), []byte(text), 0o600))
	}
	save("config", "[default]\nendpoint_url = http://d.test\ns3 =\n  addressing_style = path\n[profile beta]\nregion = r\nendpoint_url = http://b.test\n")
	windows := strings.ReplaceAll(credentials, "\n", "\r\n")
	for _, text := range []string{credentials, strings.ReplaceAll(credentials, "\n", "\r"), "\ufeff" + windows, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))} {
		save("credentials", text)
		for profile, want := range map[string]string{"": "s3://zips at http://d.test [] A a/b+c", "beta": "s3://zips at http://b.test [r] B S"} {
			if got, err := resolve("s3://zips", map[string]string{"HOME": home, "AWS_PROFILE": profile}); err != nil || got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
	}
	if _, err := resolve("s3://zips", map[string]string{"HOME": home, "AWS_PROFILE": "sso"}); err == nil || !strings.Contains(err.Error(), "no keys under that name") {
		t.Errorf("a profile without keys: %v", err)
	}
	save("credentials", "[default]\nhunter2\n")
	if _, err := resolve("s3://zips", map[string]string{"HOME": home}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a broken file: %v", err)
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("a/b+c", "zips/p?endpoint=http://h.test:1&region=r")
	f.Add("a?b@c", "h.test:9000/zips")
	f.Fuzz(func(t *testing.T, secret, rest string) {
		const telltale = "hunter2"
		at, err := parseURL("s3://K:" + telltale + secret + "@" + rest)
		if shown := fmt.Sprint(at, at.region, err); !strings.Contains(unescape(secret+rest), telltale) && strings.Contains(shown, telltale) {
			t.Errorf("the secret shows in %s", shown)
		}
	})
}
