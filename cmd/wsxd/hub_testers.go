package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/render/term"
)

// hubAccess are the flags of the commands that manage a running hub.
type hubAccess struct {
	URL              string `placeholder:"URL" help:"The hub's address as testers reach it (default: that of --listen)."`
	AllowInsecureHub bool   `help:"Send the token beyond loopback without TLS."`
}

func (a hubAccess) call(shared *hubCmd, method, route string, request, reply any) (*url.URL, error) {
	token := shared.AdminToken
	if dir, err := shared.folder(); token == "" && err == nil {
		token, _ = hub.ReadAdminToken(dir)
	}
	if token == "" {
		return nil, errors.New("give the hub's --admin-token, or its --dir if it made one up")
	}
	own := shared.Listen
	if host, port, err := net.SplitHostPort(own); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		own = net.JoinHostPort("127.0.0.1", port)
	}
	client, err := upload.NewClient(cmp.Or(a.URL, own), token, a.AllowInsecureHub)
	if err != nil {
		return nil, err
	}
	return client.Hub, client.Call(context.Background(), method, route, request, reply)
}

type hubTesterCmd struct {
	Tester string `arg:"" name:"name" help:"The name under which the hub shows what they send."`
	hubAccess
	Lobby      string `placeholder:"NAME" help:"A lobby to put in the file, for a game that does not send 'join'."`
	Secret     string `placeholder:"S" help:"That lobby's secret. It goes into the file, and not to the hub."`
	Direct     bool   `help:"Allow direct links, which show players each other's addresses."`
	UploadOnly bool   `help:"Leave lobbies out, for testers who meet by --host and --join or through the game."`

	ReportMatches bool `help:"Have them send a line about each match, for the desync rate. wsxd 0.1.0 refuses such a file."`
}

func (c *hubTesterCmd) Run(shared *hubCmd) error {
	var added hub.NewTester
	address, err := c.call(shared, http.MethodPost, "api/v1/testers", hub.NewTester{Name: c.Tester}, &added)
	if err != nil {
		return err
	}
	if added.Token == "" {
		return fmt.Errorf("%s sent no token; is it a hub?", address)
	}
	if upload.IsLoopback(address.Hostname()) {
		fmt.Fprintln(os.Stderr, "This file works only on this machine. For others, give the hub's public address with --url.")
	}
	if !added.Relay && !c.Direct && !c.UploadOnly {
		fmt.Fprintln(os.Stderr, "This hub has no relay, so the file allows direct links: testers see each other's IP addresses. To hide them, give the hub a --relay-listen.")
	}
	if c.Lobby == "" && !c.UploadOnly {
		fmt.Fprintln(os.Stderr, "This file names no lobby: nothing is compared unless the game sends 'join'. If it does not, give --lobby.")
	}
	_, err = fmt.Print(hub.TesterConfig{
		Name: added.Name, Hub: address.String(), Token: added.Token, Lobby: c.Lobby, Secret: c.Secret,
		RelayOnly: added.Relay && !c.Direct, UploadOnly: c.UploadOnly, ReportMatches: c.ReportMatches,
	}.TOML())
	return err
}

type hubTestersCmd struct {
	hubAccess
	JSON bool `help:"Print JSON."`
}

func (c *hubTestersCmd) Run(shared *hubCmd) error {
	var list hub.Testers
	if _, err := c.call(shared, http.MethodGet, "api/v1/testers", nil, &list); err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(list)
	}
	day := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return at.Format(time.DateOnly)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tADDED\tBUNDLES\tLAST UPLOAD\tREVOKED\tID")
	for _, t := range list.Testers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%d\n", term.Safe(t.Name), day(t.Created), t.Uploads, day(t.LastUpload), day(t.Revoked), t.ID)
	}
	return table.Flush()
}

type hubRevokeCmd struct {
	Tester string `arg:"" name:"name" help:"The tester's name."`
	ID     int64  `placeholder:"N" help:"Only this one of their tokens, as 'wsxd hub testers' lists it."`
	hubAccess
}

func (c *hubRevokeCmd) Run(shared *hubCmd) error {
	var named hub.Testers
	which := url.Values{"name": {c.Tester}}
	if c.ID != 0 {
		if _, err := c.call(shared, http.MethodGet, "api/v1/testers", nil, &named); err != nil {
			return err
		}
		if !slices.ContainsFunc(named.Testers, func(t store.Tester) bool {
			return t.ID == c.ID && strings.EqualFold(t.Name, strings.TrimSpace(c.Tester))
		}) {
			return fmt.Errorf("%s has no token with the id %d; see wsxd hub testers", c.Tester, c.ID)
		}
		// With the name beside it, an older hub would revoke them all.
		which, named = url.Values{"id": {fmt.Sprint(c.ID)}}, hub.Testers{}
	}
	address, err := c.call(shared, http.MethodDelete, "api/v1/testers?"+which.Encode(), nil, &named)
	if err != nil {
		return err
	}
	if len(named.Testers) == 0 || slices.ContainsFunc(named.Testers, func(t store.Tester) bool { return t.Revoked.IsZero() }) {
		return fmt.Errorf("%s did not confirm that %s is revoked; check the address", address, c.Tester)
	}
	who := term.Safe(c.Tester)
	if c.ID != 0 {
		who = fmt.Sprintf("Token %d of %s", c.ID, who)
	}
	fmt.Printf("%s can no longer upload or join lobbies. Their bundles stay.\n", who)
	return nil
}
