package blobs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"
)

// keys sign requests. With none, requests go unsigned.
type keys struct {
	access, secret, session string
	// source says where they were found.
	source string
}

func (k keys) whole() error {
	if (k.access == "") != (k.secret == "") {
		return fmt.Errorf("only one of the access key and the secret key is given in %s", k.source)
	}
	return nil
}

// hide takes the keys out of what a server said.
func (k keys) hide(text string) string {
	for _, key := range []string{k.session, k.secret, k.access} {
		if key != "" {
			text = strings.ReplaceAll(text, key, "…")
		}
	}
	return text
}

// profile is what the files of AWS's tools say.
type profile struct {
	keys             keys
	region, endpoint string
}

// readProfile takes only what is written there. The client's own reader would also run programs and sign in to other hosts.
func readProfile(env func(string) string, needsKeys bool) (found profile, _ error) {
	name := cmp.Or(env("AWS_PROFILE"), "default")
	for _, file := range [][2]string{{"AWS_SHARED_CREDENTIALS_FILE", "credentials"}, {"AWS_CONFIG_FILE", "config"}} {
		path := env(file[0])
		if home := cmp.Or(env("HOME"), env("USERPROFILE")); path == "" && home != "" {
			path = filepath.Join(home, ".aws", file[1])
		}
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err != nil && !needsKeys {
			continue
		} else if err != nil {
			return found, err
		}
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
		sections, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, text)
		if err != nil { // Its text quotes the line.
			return found, fmt.Errorf("%s must have only lines like [default] and aws_access_key_id = KEY", path)
		}
		for _, title := range []string{name, "profile " + name} {
			value := func(key string) string { return sections.Section(title).Key(key).Value() }
			if found.keys.access == "" && found.keys.secret == "" {
				found.keys = keys{value("aws_access_key_id"), value("aws_secret_access_key"), value("aws_session_token"), path}
			}
			found.region, found.endpoint = cmp.Or(found.region, value("region")), cmp.Or(found.endpoint, value("endpoint_url"))
		}
	}
	if needsKeys && name != "default" && found.keys.access == "" {
		return found, fmt.Errorf("AWS_PROFILE is %q, but the credentials file has no keys under that name", name)
	}
	return found, nil
}
