package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/view"
)

// fieldSource is a bundle or a recording, as --field reads it.
type fieldSource struct {
	sides   []diff.Side
	options diff.TrackOptions
	notes   []string
}

func (c *inspectCmd) inspectField(file string, isRecording bool) error {
	path, err := diff.ParsePath(*c.Field)
	if err != nil {
		return fmt.Errorf("--field: %w", err)
	}
	var source *fieldSource
	if isRecording {
		source, err = recordingSource(file)
	} else {
		var b *bundle.Bundle
		if b, err = bundle.Open(file); err != nil {
			return err
		}
		defer b.Close()
		source, err = bundleSource(b, path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if c.FieldTypes != "" {
		if source.options.Types, err = readFieldTypes(c.FieldTypes); err != nil {
			return err
		}
	}
	track, err := path.Track(source.sides, source.options)
	if errors.Is(err, diff.ErrNoStates) && isRecording {
		return fmt.Errorf("%s: %w; `wsxd run --record-states` keeps them", file, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	track.Notes = append(track.Notes, source.notes...)
	if c.JSON {
		return printIndentedJSON(struct {
			Kind string `json:"kind"`
			*diff.Track
		}{"field", track})
	}
	fmt.Print(render.FieldTrack(track, term.PaletteFor(os.Stdout)))
	return nil
}

func bundleSource(b *bundle.Bundle, path diff.Path) (*fieldSource, error) {
	if err := b.Verify(); err != nil {
		return nil, err
	}
	report := b.Report
	source := &fieldSource{options: diff.TrackOptions{Tick: report.Tick}}
	var err error
	if source.options.Types, err = diff.ParseFieldTypes(report.FieldTypes); err != nil {
		source.notes = append(source.notes, err.Error())
	}
	if weLack(path, report.Differences) {
		source.options.Side = 1
	}
	source.sides = view.Sides(b)
	return source, nil
}

// weLack reports whether the diff has the path only in an element that we lack, for which it gives their index.
func weLack(path diff.Path, differences []bundle.Difference) (lack bool) {
	for _, d := range differences {
		if d.Trait == diff.Order || d.Trait == diff.Renumbered || !path.IsWithin(d.Path) {
			continue
		}
		if lack = d.Ours == diff.None; !lack {
			break
		}
	}
	return lack
}

func recordingSource(path string) (*fieldSource, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum, err := wsr.Summarize(file)
	if err != nil {
		return nil, err
	}
	source := &fieldSource{options: diff.TrackOptions{Tick: sum.FirstTick}}
	if source.options.Types, err = diff.ParseFieldTypes(sum.Header.FieldTypes); err != nil {
		source.notes = append(source.notes, err.Error())
	}
	if len(sum.Divergences) > 0 {
		source.options.Tick = sum.Divergences[0].Tick
	}
	if !sum.Complete {
		source.notes = append(source.notes, "the recording is incomplete: "+sum.Problem)
	}
	source.sides = []diff.Side{{Name: "recorded", Moments: func(yield func(model.Moment, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(model.Moment{}, err)
			return
		}
		defer file.Close()
		wsr.States(file)(yield)
	}}}
	return source, nil
}
