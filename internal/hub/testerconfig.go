package hub

import (
	"fmt"

	"github.com/pelletier/go-toml/v2"

	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/hub/web"
	"github.com/wsxd/wsxd/internal/render/term"
)

// TesterConfig is all that a tester's daemon needs to play through a hub.
type TesterConfig web.TesterChoices

type configFile struct {
	Join      string `toml:"join,omitempty" comment:"Where the players meet."`
	Lobby     string `toml:"lobby,omitempty"`
	Secret    string `toml:"secret,omitempty"`
	RelayOnly bool   `toml:"relay-only,omitempty" comment:"So that other players never learn your IP address."`
	Upload    string `toml:"upload" comment:"Where reports of desyncs go. Remove this line to send none."`
	Token     string `toml:"hub-token"`
	Report    bool   `toml:"report-matches,omitempty" comment:"A line about each match goes there too, with no states or names. This needs a wsxd newer than 0.1.0."`
	Insecure  bool   `toml:"allow-insecure-hub,omitempty" comment:"This hub has no TLS: use it only on a network that you trust."`
}

// TOML returns the file for `wsxd run --config`.
func (c TesterConfig) TOML() string {
	_, needsTLS := upload.ParseHub(c.Hub, false)
	file := configFile{Lobby: c.Lobby, Secret: c.Secret, Upload: c.Hub, Token: c.Token, Report: c.ReportMatches, Insecure: needsTLS != nil}
	if !c.UploadOnly {
		file.Join, file.RelayOnly = c.Hub, c.RelayOnly
	}
	settings, _ := toml.Marshal(file)
	return fmt.Sprintf("# wsxd settings for %s. The token is personal: do not pass this file on.\n"+
		"# Use: wsxd run --config wsxd.toml -- GAME\n\n%s", term.Safe(c.Name), settings)
}
