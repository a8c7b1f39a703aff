package blobs

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// No error here quotes the URL: a key may stand anywhere in one that is wrong.
var (
	errBadURL      = errors.New("it must be a folder, or s3://[KEY:SECRET@]BUCKET[/PREFIX][?endpoint=URL&region=NAME]")
	errBadEndpoint = errors.New("the S3 endpoint must be like https://HOST or http://HOST:PORT, without a path or keys")
)

// Config says where a store is.
type Config struct {
	// Location is a folder or an s3:// URL.
	Location string
	// Patience is how long the store may stay silent; zero is 10 seconds.
	Patience time.Duration
}

// IsURL reports whether a location is meant as something else than a folder, and so may hold a secret.
func IsURL(location string) bool {
	return strings.Contains(location, "://") || strings.HasPrefix(strings.ToLower(strings.TrimSpace(location)), "s3:")
}

// New makes no request. What a URL leaves out comes from the AWS_ variables and files.
func New(config Config) (Store, error) {
	store := newRemote(config.Patience)
	if !IsURL(config.Location) {
		if strings.TrimSpace(config.Location) == "" {
			return nil, errBadURL
		}
		store.backend = Folder(config.Location)
		return store, nil
	}
	at, err := parseURL(config.Location)
	if err == nil {
		err = at.complete(os.Getenv)
	}
	if err == nil {
		store.backend, err = newBucket(at)
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

// address is all that it takes to reach a bucket.
type address struct {
	name string
	// prefix is empty or ends in a slash.
	prefix   string
	endpoint *url.URL
	region   string
	lookup   minio.BucketLookupType
	keys     keys
}

func (a address) String() string {
	return fmt.Sprintf("s3://%s at %s", strings.TrimSuffix(a.name+"/"+a.prefix, "/"), a.endpoint)
}

// parseURL does not use url.Parse, which fails at the slashes that secret keys are full of.
func parseURL(text string) (at address, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	if !strings.EqualFold(scheme, "s3") {
		return at, errBadURL
	}
	rest, query, _ := strings.Cut(rest, "?")
	if end := strings.LastIndex(rest, "@"); end >= 0 {
		access, secret, _ := strings.Cut(rest[:end], ":")
		at.keys.access, at.keys.secret, rest = unescape(access), unescape(secret), rest[end+1:]
	}
	name, prefix, _ := strings.Cut(rest, "/")
	if s3utils.CheckValidBucketName(name) != nil || strings.Contains(name, ":") {
		return at, fmt.Errorf("it names no valid bucket; %w", errBadURL)
	}
	at.name = name
	for part := range strings.SplitSeq(unescape(prefix), "/") {
		if part == "." || part == ".." || strings.ContainsAny(part, "&=#") || s3utils.CheckValidObjectNamePrefix(part) != nil {
			return at, fmt.Errorf("its prefix holds '&', '=', '#', '.' or '..'; %w", errBadURL)
		} else if part != "" {
			at.prefix += part + "/"
		}
	}
	for option := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(option, "="); option != "" {
			if err := at.set(key, unescape(value)); err != nil {
				return at, err
			}
		}
	}
	at.keys.source = "the URL"
	return at, at.keys.whole()
}

// unescape leaves a plus sign, and a percent sign that begins no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// set takes an option also by the names that other tools have for it.
func (a *address) set(key, value string) (err error) {
	switch strings.TrimPrefix(strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key)), "aws") {
	case "endpoint", "endpointurl":
		a.endpoint, err = parseEndpoint(value)
	case "region":
		if a.region = value; strings.ContainsAny(value, "?=;:@/ ") {
			return errors.New("its region must be a name such as eu-west-1, and '&' must part the options")
		}
	case "accesskey", "accesskeyid":
		a.keys.access = value
	case "secretkey", "secretaccesskey":
		a.keys.secret = value
	case "sessiontoken":
		a.keys.session = value
	case "pathstyle", "usepathstyle", "forcepathstyle", "s3forcepathstyle":
		byPath, invalid := strconv.ParseBool(value)
		if invalid != nil {
			return errors.New("its path-style must be true or false")
		}
		if a.lookup = minio.BucketLookupDNS; byPath {
			a.lookup = minio.BucketLookupPath
		}
	default:
		return errors.New("it has an unknown option; the known are endpoint, region, path-style, access-key, secret-key and session-token")
	}
	return err
}

func parseEndpoint(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" ||
		*endpoint != (url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host}) {
		return nil, errBadEndpoint
	}
	return endpoint, nil
}

// complete adds what the URL left out, in the order of AWS's own tools.
func (a *address) complete(getenv func(string) string) error {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	if a.keys.access == "" {
		a.keys = keys{env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY"), env("AWS_SESSION_TOKEN"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"}
	}
	saved, err := readProfile(env, a.keys.access == "")
	if err != nil {
		return err
	}
	if a.keys.access == "" && a.keys.secret == "" {
		a.keys = saved.keys
	}
	if err := a.keys.whole(); err != nil {
		return err
	}
	a.region = cmp.Or(a.region, env("AWS_REGION"), env("AWS_DEFAULT_REGION"), saved.region)
	if a.endpoint != nil {
		return nil
	}
	endpoint := cmp.Or(env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"), saved.endpoint)
	if endpoint == "" && a.keys.access == "" {
		return errors.New("it has neither keys nor an endpoint; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and for another store than Amazon's AWS_ENDPOINT_URL")
	}
	a.endpoint, err = parseEndpoint(cmp.Or(endpoint, "s3.amazonaws.com"))
	return err
}
