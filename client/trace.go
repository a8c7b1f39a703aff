package client

import (
	"path"
	"runtime"
	"strconv"

	"github.com/wsxd/wsxd/internal/record"
)

// A trace is kept as the fields of a record, named by their sites.
const (
	sharedEntry, localEntry, checkpointEntry = record.Int, record.Uint, record.Float64
	// Each lasts until its End.
	shownScope, hiddenScope = record.Object, record.Array
	// Each is for the entries after it. No name is no entity.
	entityNumber, entityName = record.Bool, record.String
)

// Each entry repeats its scopes and entity, so their bytes have a bound too.
const maxTrace, maxContext = 1 << 20, 4 << 20

// Trace notes a value, such as a random draw, with the file and line of this
// call. A bundle names the first entry of a tick that differs between players.
func (c *Client) Trace(value int64) {
	if c.recording() {
		c.TraceAt(c.callSite(3), value, false)
	}
}

// TraceCaller is Trace with the place that called the calling function. Use it
// inside a random number generator.
func (c *Client) TraceCaller(value int64) {
	if c.recording() {
		c.TraceAt(c.callSite(4), value, false)
	}
}

// TraceAt is Trace with a site of your choice. A local entry is shown but not compared.
func (c *Client) TraceAt(site string, value int64, local bool) {
	k := sharedEntry
	if local {
		k = localEntry
	}
	if c.recording() {
		c.addEntry(k, site, uint64(value))
	}
}

func (c *Client) traceFull() bool {
	return len(c.match.trace) > maxTrace || c.scopes.allBytes > maxContext
}

func (c *Client) addEntry(k record.Kind, site string, value uint64) {
	m := &c.match
	m.traced = true
	if k != localEntry {
		if c.replay.stop.set {
			c.breakAtEntry()
		}
		m.entries++
	}
	if c.traceFull() {
		m.traceLost = true // a cut trace would look like a difference
	}
	if m.traceLost {
		return
	}
	if c.scopes.changed {
		m.trace = c.scopes.write(m.trace)
	}
	c.scopes.allBytes += c.scopes.entryBytes
	m.trace = record.Append(m.trace, k, site, value)
}

func (c *Client) finishTrace() {
	m := &c.match
	c.scopes.hideOpen(m.trace)
	if !m.traceLost || !c.traceFull() || !m.checkpointed && !m.CompareTrace {
		return
	}
	if c.stats.ShedDetails++; !m.warnedOfTrace {
		c.complaint, m.warnedOfTrace = "a tick's trace was too large, and was dropped with its checkpoints: trace less", true
		c.Log(c.complaint)
	}
}

// callSite leaves out the folder, which differs between builds and may name a user.
func (c *Client) callSite(skip int) string {
	var pc [1]uintptr
	runtime.Callers(skip, pc[:])
	site, known := c.sites[pc[0]]
	if !known {
		frame, _ := runtime.CallersFrames([]uintptr{pc[0]}).Next()
		site = path.Base(frame.File) + ":" + strconv.Itoa(frame.Line)
		c.sites[pc[0]] = site
	}
	return site
}

func appendTrace(line []byte, e evidence) []byte {
	if !e.traced {
		return line
	}
	line = append(line, `,"trace":[`...)
	var f, entity record.Field
	open := make([]record.Field, 0, maxScopes)
	for rest := e.trace; len(rest) > 0; {
		switch rest = rest[f.Read(rest):]; f.Kind {
		case record.End:
			open = open[:len(open)-1]
		case shownScope, hiddenScope:
			open = append(open, f)
		case entityNumber, entityName:
			entity = f
		default:
			if line[len(line)-1] != '[' {
				line = append(line, ',')
			}
			line = append(appendContext(appendEntry(line, &f), open, &entity), '}')
		}
	}
	return append(line, ']')
}

func appendEntry(line []byte, f *record.Field) []byte {
	line = append(record.AppendQuoted(append(line, `{"site":`...), f.Name), `,"value":`...)
	if f.Kind == checkpointEntry {
		return append(appendHash(line, f.Value), `,"checkpoint":true`...)
	}
	if line = strconv.AppendInt(line, int64(f.Value), 10); f.Kind == localEntry {
		line = append(line, `,"local":true`...)
	}
	return line
}

func appendContext(line []byte, open []record.Field, entity *record.Field) []byte {
	start, before := len(line), `,"scope":[`
	for i := range open {
		if open[i].Kind == shownScope {
			line, before = record.AppendQuoted(append(line, before...), open[i].Name), ","
		}
	}
	if len(line) > start {
		line = append(line, ']')
	}
	if entity.Kind == entityNumber {
		return strconv.AppendInt(append(line, `,"entity":`...), int64(entity.Value), 10)
	}
	if len(entity.Name) > 0 {
		return record.AppendQuoted(append(line, `,"entity":`...), entity.Name)
	}
	return line
}
