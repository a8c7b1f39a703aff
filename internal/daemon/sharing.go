package daemon

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/sysinfo"
)

// machine returns the facts of this machine, and of how the game was launched if those are shared.
func (c *core) machine() map[string]string {
	facts := sysinfo.Collect()
	if c.cfg.ShareArgs && len(c.cfg.Game) > 0 {
		facts[game.ArgsKey] = redact.New(c.privacy.identities()).Arguments(c.cfg.Game[1:], func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.Mode().IsRegular()
		})
	} else if c.cfg.ShareArgs {
		c.log.Warn("--share-args shares nothing, since wsxd does not launch the game; name the game after --")
	}
	return facts
}

// hashContent runs beside the loop. Close does not wait for it, since a disk may hang.
func (c *core) hashContent() {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-c.loop.stop
		cancel()
	}()
	files, missing, err := content.Read(ctx, c.cfg.Content)
	c.loop.post(func() {
		if c.comparer.Files = files; err != nil {
			c.troubles.add("no data files are compared", fmt.Errorf("--content: %w", err))
		} else if missing != nil {
			c.troubles.add("data files are missing", fmt.Errorf("--content names what is not there: %s", strings.Join(missing, ", ")))
		}
	})
}
