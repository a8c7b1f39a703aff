package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/export"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/render/term"
)

type uploadCmd struct {
	Files            []string `arg:"" name:"file" help:"Bundles, zips from 'wsxd export', or folders to search for both."`
	To               string   `placeholder:"URL" help:"The hub (default: the 'upload' of a tester's config file)."`
	Upload           string   `hidden:""`
	HubToken         string   `aliases:"token" placeholder:"T" help:"A tester's token, or the admin's."`
	AllowInsecureHub bool     `help:"Send the token beyond loopback without TLS."`
	Retries          uint8    `default:"3" help:"Further tries for each file while the hub is busy or out of reach."`
}

// outgoing is a zip to send, or the reason why it is not.
type outgoing struct {
	path, name string
	size       int64
	problem    error
}

func (c *uploadCmd) Run() error {
	address := cmp.Or(c.To, c.Upload)
	if address == "" {
		return errors.New("name the hub with --to URL, or give a tester's --config")
	}
	client, err := upload.NewClient(address, c.HubToken, c.AllowInsecureHub)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "wsxd-upload-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	ctx, stop := interruptContext()
	defer stop()
	var files []outgoing
	for _, argument := range c.Files {
		files = append(files, findBundles(argument, scratch)...)
	}
	if len(files) == 0 {
		return fmt.Errorf("there is no bundle in %s", strings.Join(c.Files, ", "))
	}
	return c.sendAll(ctx, client, files)
}

func (c *uploadCmd) sendAll(ctx context.Context, client *upload.Client, files []outgoing) error {
	var total, done int64
	for _, file := range files {
		total += file.size
	}
	bar := progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowBytes(true),
		progressbar.OptionSetVisibility(term.IsTerminal(os.Stderr)), progressbar.OptionThrottle(100*time.Millisecond))
	stored, known := 0, 0
	for i, file := range files {
		receipt, err := upload.Receipt{}, file.problem
		if err == nil {
			bar.Describe(fmt.Sprintf("%d of %d", i+1, len(files)))
			receipt, err = c.send(ctx, client, file.path, bar, done)
			_ = bar.Clear()
		}
		switch done += file.size; {
		case err == nil && receipt.Duplicate:
			known++
			fmt.Println("already stored", term.Safe(file.name))
		case err == nil:
			stored++
			fmt.Println("stored", term.Safe(file.name))
		case file.problem != nil || upload.Refused(err):
			fmt.Fprintln(os.Stderr, "refused", term.Safe(file.name+": "+err.Error()))
		default:
			return fmt.Errorf("%w; %d of %d files are not sent. Sending any again is harmless", err, len(files)-stored-known, len(files))
		}
	}
	refused := len(files) - stored - known
	fmt.Printf("%d stored, %d already there, %d refused. Next: open %s\n", stored, known, refused, client.Hub)
	if refused > 0 {
		return exitTrouble
	}
	return nil
}

func (c *uploadCmd) send(ctx context.Context, client *upload.Client, path string, bar *progressbar.ProgressBar, before int64) (upload.Receipt, error) {
	const longestWait = 2 * time.Minute
	var backoff upload.Backoff
	for tries := uint8(0); ; tries++ {
		_ = bar.Set64(before)
		receipt, err := client.Send(ctx, path, func(bytes int) { _ = bar.Add(bytes) })
		wait := backoff.After(err)
		if err == nil || upload.Refused(err) || upload.TokenRejected(err) || tries == c.Retries || wait > longestWait || ctx.Err() != nil {
			return receipt, err
		}
		_ = bar.Clear()
		fmt.Fprintf(os.Stderr, "%s; trying again in %s\n", term.Safe(err.Error()), wait.Round(time.Second))
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// findBundles looks at a file, or at every zip below a folder.
func findBundles(argument, scratch string) (found []outgoing) {
	if info, err := os.Stat(argument); err != nil || !info.IsDir() {
		// Windows shells leave wildcards to the program.
		matches, _ := filepath.Glob(argument)
		matches = slices.DeleteFunc(matches, func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") })
		if err == nil || len(matches) == 0 {
			matches = []string{argument}
		}
		for _, path := range matches {
			found = append(found, bundlesIn(path, scratch)...)
		}
		return found
	}
	_ = fs.WalkDir(os.DirFS(argument), ".", func(name string, entry fs.DirEntry, err error) error {
		if path := filepath.Join(argument, name); err != nil {
			found = append(found, outgoing{name: path, problem: err})
		} else if !entry.IsDir() && upload.IsZip(entry.Name()) {
			found = append(found, bundlesIn(path, scratch)...)
		}
		return nil
	})
	return found
}

// bundlesIn returns a bundle, or an export's bundles. Any other file stays on this machine.
func bundlesIn(path, scratch string) (found []outgoing) {
	file := checkBundle(path, path)
	if !errors.Is(file.problem, bundle.ErrInvalid) {
		return []outgoing{file}
	}
	var inner []string
	dir, err := os.MkdirTemp(scratch, "")
	if err == nil {
		inner, err = export.UnpackBundles(path, dir)
	}
	if err != nil {
		if !errors.Is(err, export.ErrNotExport) {
			file.problem = err
		}
		return []outgoing{file}
	}
	for _, unpacked := range inner {
		found = append(found, checkBundle(unpacked, path+": "+filepath.Base(unpacked)))
	}
	return found
}

func checkBundle(path, name string) outgoing {
	file := outgoing{path: path, name: name}
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		file.problem = errors.New("it is not a regular file")
		return file
	}
	var opened *bundle.Bundle
	if err == nil {
		opened, err = bundle.Open(path)
	}
	if err != nil {
		file.problem = cmp.Or(errors.Unwrap(err), err) // without the path, which is printed anyway
		return file
	}
	file.size, file.problem = info.Size(), opened.Close()
	return file
}
