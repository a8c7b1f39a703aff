package index

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const urlForm = "postgres://USER:PASSWORD@HOST:PORT/NAME"

// parseURL never quotes the URL: in one that is wrong, any part may be the password.
func parseURL(address string) (*pgxpool.Config, error) {
	address = strings.TrimSpace(address)
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("--database must be a URL like " + urlForm + "; without it the hub uses SQLite in --dir")
	}
	// The rest of such a password would be taken for a host or a name, which errors do quote.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("--database has an @ out of place; in a user or password write @ / ? # as %40 %2F %3F %23")
	}
	if name, _, _ := strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?"); strings.Contains(name, "=") {
		return nil, errors.New("--database has an option out of place; the first follows a ? and each other an &")
	}
	config, err := pgxpool.ParseConfig(scheme + "://" + rest)
	if err == nil {
		if strings.Contains(config.ConnConfig.User, ":") { // Errors quote the user.
			return nil, errors.New("--database has a colon in its user; write the one before the password as it is, not as %3A")
		}
		if config.ConnConfig.RuntimeParams["application_name"] == "" {
			config.ConnConfig.RuntimeParams["application_name"] = "wsxd hub"
		}
		return config, nil
	}
	if invalid, is := errors.AsType[*pgconn.ParseConfigError](err); is {
		invalid.ConnString = ""
		// Only faults of the options are passed on, since the others quote what they could not read.
		if _, why, _ := strings.Cut(invalid.Error(), ": "); strings.HasPrefix(why, "failed to configure TLS") {
			return nil, fmt.Errorf("--database: %s", why)
		}
	}
	return nil, errors.New("--database cannot be read as " + urlForm + "?OPTION=VALUE; check the port and the options, and write a % or a space as %25 or %20")
}
