package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/lab/launcher"
)

// player is one `wsxd run -- wsxd sample-game`.
type player struct {
	launcher.Daemon
	gameArgs, env []string
	resultFile    string
}

func (p *player) start(ctx context.Context, binary, scratch string, lobby []string) error {
	files := filepath.Join(scratch, p.Name)
	p.AddressFile, p.resultFile = files+".address", files+".json"
	return p.Start(ctx, launcher.Command{Program: binary, Env: p.env, Output: files + ".log", Held: true, Args: slices.Concat(
		[]string{"--http", launcher.AnyPort, "--result", p.resultFile}, lobby,
		[]string{"--", binary, "sample-game", "--hold", "--wait"}, p.gameArgs,
	)})
}

func (p *player) finalStatus(ctx context.Context) (*status.Status, error) {
	if err := p.Wait(ctx); err != nil {
		return nil, fmt.Errorf("%s did not finish: %w", p.Name, err)
	}
	text, err := os.ReadFile(p.resultFile)
	if err != nil {
		return nil, fmt.Errorf("%s did not finish: %s", p.Name, p.Ending())
	}
	final := new(status.Status)
	return final, json.Unmarshal(text, final)
}
