package fetch

import "github.com/wsxd/wsxd/internal/model"

// Search looks for the first differing tick of two sides on one machine, just as between two. It returns nil if it cannot.
func Search(ours, theirs *Side) *model.Search {
	var server Server
	f := New(ours, true)
	defer f.Stop()
	for question := f.Step(nil, nil); question != nil && f.History.Search == nil; {
		question = f.Step(server.Answer(0, theirs, question), nil)
	}
	return f.History.Search
}
