// Package outbox remembers for which hub each bundle was written, and whether it got there.
//
// A bundle bundles/NAME has two marks in uploads/. NAME.for names its hub, or is empty for none.
// NAME.sent names the hub that has it, and is empty until then: 0.1.0 sends any bundle
// without that file to whichever hub it has.
package outbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/retain"
)

const (
	forSuffix  = ".for"
	sentSuffix = ".sent"
	// Marks come before their bundle, so young ones may belong to another daemon's write.
	marksWait    = time.Hour
	nameAttempts = 32
)

// Hub is where bundles may go. The zero value is nowhere.
type Hub struct{ address, account string }

// HubAt identifies a hub by its address, and also by its host and a token that
// it issued, so that correcting a wrong prefix strands nothing.
func HubAt(address *url.URL, token string) Hub {
	return Hub{address.String(), fmt.Sprintf("%x", sha256.Sum256([]byte(address.Host+" "+token)))}
}

// Box is a folder of bundles. Daemons may share one.
type Box string

func (b Box) mark(name, suffix string) string {
	return filepath.Join(string(b), "..", "uploads", name+suffix)
}

// Write stores a bundle as bundle.Write does, bound to a hub before any daemon can see it.
func (b Box) Write(evidence bundle.Evidence, to Hub) (path string, report *bundle.Report, err error) {
	packed, err := bundle.Pack(evidence)
	if err != nil {
		return "", nil, err
	}
	path, err = b.Store(packed, to)
	return path, packed.Report, err
}

// Store is Write for a bundle that is already packed.
func (b Box) Store(packed *bundle.Packed, to Hub) (path string, err error) {
	staging, err := retain.TempDir(string(b))
	if err != nil {
		return "", fmt.Errorf("cannot write the bundle to %s: %w", b, err)
	}
	defer os.Remove(staging) // RemoveAll fails under Wine 8.
	defer b.Tidy()
	for range nameAttempts {
		// A name that proved taken stays in staging, so the next try picks another.
		if path, err = packed.Write(staging); err != nil {
			return "", err
		}
		defer os.Remove(path)
		if err = b.admit(path, to); err == nil {
			return filepath.Join(string(b), filepath.Base(path)), nil
		} else if !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return "", fmt.Errorf("cannot write the bundle to %s: %w", b, err)
}

func (b Box) admit(staged string, to Hub) error {
	name := filepath.Base(staged)
	if !b.Gone(name) {
		return fs.ErrExist
	}
	// Where this mark cannot be written the evidence is still kept. The other needs no room, and binds it to no hub.
	if err := retain.WriteNew(b.mark(name, forSuffix), func(w io.Writer) error {
		_, err := io.WriteString(w, strings.TrimSpace(to.address+"\n"+to.account))
		return err
	}); errors.Is(err, fs.ErrExist) {
		return err
	}
	b.hideFromOldDaemons(name)
	defer b.hideFromOldDaemons(name) // They remove a mark that has no bundle yet.
	defer retain.SyncDir(string(b))
	return retain.MoveNew(staged, filepath.Join(string(b), name))
}

func (b Box) hideFromOldDaemons(name string) {
	if mark, err := os.OpenFile(b.mark(name, sentSuffix), os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		mark.Close()
	}
}

// Belongs reports whether a bundle may go to a hub unasked. One that is not
// bound, as 0.1.0 wrote them, may if it is of a live match of the game being played.
func (b Box) Belongs(name string, to Hub, game string) bool {
	if _, err := os.Lstat(b.mark(name, forSuffix)); err == nil || errors.Is(err, fs.ErrPermission) {
		binding, _ := os.ReadFile(b.mark(name, forSuffix)) // One that cannot be read names no hub.
		lines := strings.Split(string(binding), "\n")
		return to != Hub{} && (slices.Contains(lines, to.address) || slices.Contains(lines, to.account))
	}
	if _, err := os.Lstat(b.mark(name, sentSuffix)); err == nil || game == "" {
		return false
	}
	unbound, err := bundle.Open(filepath.Join(string(b), name))
	if err != nil {
		return false
	}
	defer unbound.Close()
	return unbound.Report.Game == game && unbound.Report.Source != bundle.SourceReplay
}

// MarkSent records a hub's receipt.
func (b Box) MarkSent(name string, to Hub) error {
	return retain.Replace(b.mark(name, sentSuffix), []byte(to.address+"\n"))
}

// Sent reports whether a hub has acknowledged the bundle of this base name.
func (b Box) Sent(name string) bool {
	info, err := os.Stat(b.mark(name, sentSuffix))
	return err == nil && info.Size() > 0
}

// Gone reports whether there is no such bundle.
func (b Box) Gone(name string) bool {
	_, err := os.Lstat(filepath.Join(string(b), name))
	return errors.Is(err, fs.ErrNotExist)
}

// Tidy removes the marks of bundles that are gone.
func (b Box) Tidy() {
	marks, _ := os.ReadDir(b.mark("", ""))
	for _, mark := range marks {
		suffix := filepath.Ext(mark.Name())
		name := strings.TrimSuffix(mark.Name(), suffix)
		if suffix != forSuffix && suffix != sentSuffix || !b.Gone(name) {
			continue
		}
		if info, err := mark.Info(); b.Sent(name) || err == nil && time.Since(info.ModTime()) > marksWait {
			os.Remove(b.mark(name, suffix))
		}
	}
}
