package client

import (
	"path"
	"runtime"
	"strconv"

	"github.com/wsxd/wsxd/internal/record"
)

// A trace is kept as the fields of a record, named by their sites.
const (
	maxTrace                = 1 << 20
	sharedEntry, localEntry = record.Int, record.Uint
)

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
	m := &c.match
	if !c.recording() {
		return
	}
	m.traced = true
	if len(m.trace) > maxTrace {
		m.traceLost = true // a cut trace would look like a difference
		return
	}
	k := sharedEntry
	if local {
		k = localEntry
	}
	m.trace = record.Append(m.trace, k, site, uint64(value))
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
	var f record.Field
	for rest := e.trace; len(rest) > 0; {
		rest = rest[f.Read(rest):]
		line = record.AppendQuoted(append(line, `{"site":`...), f.Name)
		line = strconv.AppendInt(append(line, `,"value":`...), int64(f.Value), 10)
		if f.Kind == localEntry {
			line = append(line, `,"local":true`...)
		}
		if line = append(line, '}'); len(rest) > 0 {
			line = append(line, ',')
		}
	}
	return append(line, ']')
}
